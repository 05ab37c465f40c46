"""What `info` and `convert` say about Intel's compilations."""

import os
from collections import defaultdict
from typing import Any

from gpu2perfetto.common.text import counted
from gpu2perfetto.model.compilations import Compilation, short_name
from gpu2perfetto.model.inputs import Description, InfoTable, Inputs, cell

LONGEST_NAME = 60
HEADER = ["Kernel", "SIMD", "Retry", "Kept", "Registers", "Of", "Pressure", "Instructions", "Static cycles", "Spills"]


def describe(inputs: Inputs) -> Description:
    compilations = inputs.of(Compilation)
    phrase = counted(len(compilations), "Intel compilation")
    return Description([phrase], [_record(compilation) for compilation in compilations], _tables(compilations))


def _record(compilation: Compilation) -> dict[str, Any]:
    known = {key: getattr(compilation, key) for key in ("file", "name", "simd", "retry", "kept", "kept_by", "spills")}
    return {"kind": "intel_compilation", **known, "statistics": compilation.statistics}


def _tables(compilations: list[Compilation]) -> list[InfoTable]:
    """Make a table for each folder, since builds for different devices differ in nothing else."""
    folders = defaultdict(list)
    for compilation in compilations:
        folders[os.path.dirname(compilation.file) or "."].append(compilation)
    return [
        InfoTable(f"Intel compilations in {folder}{_spill_summary(inside)}", HEADER, [_row(each) for each in inside])
        for folder, inside in folders.items()
    ]


def _spill_summary(compilations: list[Compilation]) -> str:
    spilling = sum(bool(compilation.spills) and compilation.kept is not False for compilation in compilations)
    return f": {counted(spilling, 'kernel')} with spills" if spilling else ""


def _row(compilation: Compilation) -> list[str]:
    """Return the figures that fit on a terminal. `info --json` has all statistics."""
    kept, usage = {True: "yes", False: "no", None: "unknown"}[compilation.kept], compilation.usage
    figures = usage.registers, usage.register_budget, usage.pressure, usage.instructions, usage.static_cycles
    return [
        short_name(compilation.readable_name, LONGEST_NAME),
        *map(cell, (compilation.simd, compilation.retry)),
        kept + (" (assumed)" if compilation.kept_by == "assumed" else ""),
        *map(cell, figures),
        compilation.spill_note,
    ]
