"""Records what a release promises: python -m tests.contract VERSION

It lists in releases/VERSION.txt all that no earlier list has, and stores the rows of each new trace in fixtures/traces.
"""

import sys
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from gpu2perfetto.version import FORMAT_VERSION
from tests.contract import stored_traces, surface
from tests.harness import Session

RELEASES = Path(__file__).parent / "releases"


def record(version):
    listing = RELEASES / f"{version}.txt"
    earlier = {line for path in RELEASES.glob("*.txt") if path != listing for line in path.read_text().splitlines()}
    with TemporaryDirectory() as scratch, Session(Path(scratch)) as session:
        for path in stored_traces.TRACES:
            if not stored_traces.rows_file(path).exists():
                stored_traces.record_rows(session.load(path))
        lines = chain(
            surface.commands(),
            surface.python_names(),
            surface.views_and_queries(session.load(stored_traces.TRACES[0]), FORMAT_VERSION),
            surface.json_keys(Path(scratch)),
            surface.problem_kinds(),
        )
        listing.write_text("".join(f"{line}\n" for line in sorted(set(lines) - earlier)))


if __name__ == "__main__":
    record(sys.argv[1])
