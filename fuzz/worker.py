"""The process that libFuzzer drives. `python -m fuzz` starts it."""

import os
import pkgutil
import sys
from importlib import import_module

import atheris

import gpu2perfetto

with atheris.instrument_imports(include=["gpu2perfetto"], enable_loader_override=False):
    for module in pkgutil.walk_packages(gpu2perfetto.__path__, "gpu2perfetto."):
        if not module.name.endswith("__main__"):
            import_module(module.name)

target = import_module("fuzz.target").all_targets()[os.environ["FUZZ_TARGET"]]
atheris.Setup(sys.argv, lambda data: target(data))
atheris.Fuzz()
