"""The process that libFuzzer drives. `python -m fuzz` starts it, and gives it one round of one target on each line.

Instrumenting the package takes longer than a short round, so it is done once, and each round runs in a fork.
"""

import json
import os
import pkgutil
import sys
from importlib import import_module

import atheris

with atheris.instrument_imports(include=["gpu2perfetto"], enable_loader_override=False):
    for module in pkgutil.walk_packages(import_module("gpu2perfetto").__path__, "gpu2perfetto."):
        if not module.name.endswith("__main__"):
            import_module(module.name)

TARGETS = import_module("fuzz.target").all_targets()


def run_round(name: str, log: str, flags: list[str]) -> None:
    """libFuzzer ends the process, with 0 if no input failed."""
    with open(log, "a") as output:
        os.dup2(output.fileno(), sys.stdout.fileno())
        os.dup2(output.fileno(), sys.stderr.fileno())
    atheris.Setup([sys.argv[0], *flags], lambda data: TARGETS[name](data))
    atheris.Fuzz()


for line in sys.stdin:
    if child := os.fork():
        print(os.waitpid(child, 0)[1], flush=True)
    else:
        run_round(*json.loads(line))
