"""Prints the seconds that trace_processor takes to load a trace, and then to define every view on it.

usage: python -m benchmarks.views TRACE
"""

import sys
import time
from pathlib import Path

from gpu2perfetto import sql
from gpu2perfetto.sql.engine import loaded
from gpu2perfetto.sql.loading import bytes_to_load

if __name__ == "__main__":
    trace, definitions = Path(sys.argv[1]), sql.views_for("sqlite_master")
    start = time.perf_counter()
    with loaded(trace, bytes_to_load(trace, True, [])) as engine:
        ready = time.perf_counter()
        engine.ask(definitions)
        print(ready - start, time.perf_counter() - ready)
