"""Reads a dump's statistics: from each shape of `.stats.json`, or without those from what the other files state."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpu2perfetto.common.errors import InputError
from gpu2perfetto.common.text import shortened
from gpu2perfetto.inputs import jsonfile
from gpu2perfetto.inputs.compression import SUFFIXES
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.intel import ASSEMBLY, KEYS, ZEINFO
from gpu2perfetto.inputs.intel.assembly import read_assembly_header
from gpu2perfetto.inputs.intel.zeinfo import Zeinfo, execution_environments, mark_kept
from gpu2perfetto.model.compilations import Compilation, Usage, Value, as_value
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.model.problems import LocatedProblem

MOST_NAMES_SHOWN = 20
FILE_NAME = re.compile(
    r"(?P<program>.*?asm[0-9a-f]{16}(?:_[a-z]+[0-9a-f]{16})*)(?:_(?P<retry>\d{1,3}))?_simd(?P<simd>\d{1,3})[_.].*",
    re.DOTALL,
)
# The fields of `Usage` that are one key's count, and the keys that its other two are made of.
KEY_OF_FIELD = {
    "registers": "numGRFUsed",
    "register_budget": "numGRFTotal",
    "threads": "numThreads",
    "instructions": "numAsmCount",
    "static_cycles": "numCycles",
    "scratch_bytes": "GRFSpillSize",
}
PRESSURE, PRESSURE_BEFORE_ALLOCATION = "maxGRFPressure", "maxGRFPressurePreRA"
SPILL_COUNTS = ("numGRFSpillFill", "numFlagSpillStore", "numFlagSpillLoad")
COUNTS = {*KEY_OF_FIELD.values(), PRESSURE, PRESSURE_BEFORE_ALLOCATION, *SPILL_COUNTS}
KEY_OF_ZEINFO = {"grf_count": "numGRFTotal", "eu_thread_count": "numThreads", "spill_size": "GRFSpillSize"}
NO_STATISTICS = (
    "has no .stats.json with it, so register pressure and static cycles are not known; for all statistics, compile "
    "again with IGC_VISAOptions=-dumpVISAJsonStats"
)
WHOLE_NUMBER = re.compile(r"(-?[0-9]{1,20})(?:\.0+)?")


def read_statistics(files: list[File], wanted: re.Pattern[str] | None) -> Inputs:
    inputs, programs = Inputs(), defaultdict[Path, list[File]](list)
    for file in files:
        programs[_program_of(file)].append(file)
    read = [_read_program(program, members, inputs) for program, members in programs.items()]
    # A renamed .stats.json is a program of its own, and says more than the other files of its kernel.
    whole = {(Path(c.program).parent, c.name) for _, compilations in read for c in compilations if c.binary_hash}
    for program, (zeinfo, compilations) in zip(programs, read, strict=True):
        compilations = [c for c in compilations if c.binary_hash or (program.parent, c.name) not in whole]
        chosen = [c for c in compilations if not wanted or wanted.search(c.name) or wanted.search(c.readable_name)]
        inputs.sources += [_completed(c, zeinfo) for c in mark_kept(chosen, zeinfo, inputs.problems)]
    if lacking := [compilation for compilation in inputs.of(Compilation) if not compilation.binary_hash]:
        inputs.problems.append(LocatedProblem("no_statistics", NO_STATISTICS, lacking[0].file, len(lacking)))
    names = sorted({shortened(c.readable_name, 100) for _, compilations in read for c in compilations})
    if wanted and names and not inputs.sources:
        shown = ", ".join(names[:MOST_NAMES_SHOWN]) + (" and more" if len(names) > MOST_NAMES_SHOWN else "")
        inputs.refusals.append(InputError(files[0].root, f"--kernel {wanted.pattern} matches none of {shown}"))
    return inputs


def _program_of(file: File) -> Path:
    """Return the path that the files of kernels that were built together begin with."""
    parts = FILE_NAME.fullmatch(file.basename)
    return file.folder / (parts["program"] if parts else file.basename.removesuffix(ZEINFO).removesuffix(ASSEMBLY))


def _read_program(program: Path, files: list[File], inputs: Inputs) -> tuple[Zeinfo, list[Compilation]]:
    """Read a program's statistics files or, if it has none, its assembly and its `.zeinfo`."""
    given = next((file for file in files if file.basename.endswith(ZEINFO)), None)
    zeinfo = _zeinfo(given or _beside(files[0], program.name + ZEINFO), inputs)
    statistics = [file for file in files if not file.basename.endswith((ZEINFO, ASSEMBLY))]
    tries: list[tuple[str, str, int | None, int | None, dict[str, Value]]] = []
    for file in statistics or [file for file in files if file.basename.endswith(ASSEMBLY)]:
        parts = FILE_NAME.fullmatch(file.basename)
        simd, retry = (int(parts["simd"]), int(parts["retry"] or 0)) if parts else (None, None)
        try:
            kernels = _kernels(file) if statistics else [read_assembly_header(file)]
            tries += [(file.name, name, simd, retry, values) for name, values in kernels]
        except InputError as refusal:
            inputs.refusals.append(refusal)
    if given and not statistics:
        assembled = {name for _, name, *_ in tries}
        for name, environment in zeinfo.environments.items():
            if name not in assembled:
                tries.append((zeinfo.file, name, _count(environment.get("simd_size")), None, _stated(environment)))
    return zeinfo, [
        Compilation(file, str(program), name, simd, retry, _usage(values, zeinfo.environments.get(name)), values)
        for file, name, simd, retry, values in tries
    ]


def _zeinfo(file: File | None, inputs: Inputs) -> Zeinfo:
    try:
        return Zeinfo(file.name, execution_environments(file)) if file else Zeinfo("", {})
    except InputError as error:
        inputs.refusals.append(error)
        return Zeinfo("", {})


def _count(value: Value | None) -> int | None:
    return int(str(value)) if re.fullmatch("[0-9]{1,18}", str(value)) else None


def _stated(environment: dict[str, str]) -> dict[str, Value]:
    """Return the statistics in a `.zeinfo`, which leaves out a spill size of 0."""
    counts = {key: _count(({"spill_size": "0"} | environment).get(name)) for name, key in KEY_OF_ZEINFO.items()}
    return {key: count for key, count in counts.items() if count is not None}


def _completed(compilation: Compilation, zeinfo: Zeinfo) -> Compilation:
    """Add what only the `.zeinfo` states to the try that it describes, if that has no statistics file."""
    if compilation.binary_hash or not compilation.kept or compilation.name not in zeinfo.environments:
        return compilation
    environment = zeinfo.environments[compilation.name]
    statistics, simd = _stated(environment) | compilation.statistics, _count(environment.get("simd_size"))
    return replace(
        compilation, simd=compilation.simd or simd, statistics=statistics, usage=_usage(statistics, environment)
    )


def _usage(statistics: dict[str, Value], environment: dict[str, str] | None) -> Usage:
    counts = {key: _count(statistics.get(key)) for key in COUNTS}
    spills: bool | None = any(counts[key] for key in SPILL_COUNTS)
    if not spills and "binaryHash" not in statistics and counts["GRFSpillSize"] != 0:
        # With no counts, the scratch memory is known to hold spills only where there is no call stack.
        spills = True if counts["GRFSpillSize"] and environment and "has_stack_calls" not in environment else None
    return Usage(
        **{field: counts[key] for field, key in KEY_OF_FIELD.items()},
        pressure=counts[PRESSURE] or counts[PRESSURE_BEFORE_ALLOCATION],  # from version 2.19, 0 is "not measured"
        spills=spills,
    )


def _beside(file: File, name: str) -> File | None:
    """Look for a file on the disk, since a user who names `*.stats.json` has not named the rest."""
    paths = (file.folder / f"{name}{suffix}" for suffix in ("", *SUFFIXES))
    return next((file.neighbour(path) for path in paths if os.path.isfile(path)), None)


def _kernels(file: File) -> list[tuple[str, dict[str, Value]]]:
    named = _named(jsonfile.load(file))
    kernels = [(name, fields) for name, fields in named if all(fields.get(key) is not None for key in KEYS)]
    if not kernels:
        raise file.error(f"is not vISA statistics: it has no named kernel with {' and '.join(KEYS)}")
    try:
        return [(name, _statistics(file, fields)) for name, fields in kernels]
    except RecursionError:
        raise file.error("is not vISA statistics: its values are nested too deeply") from None


def _named(document: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each kernel's name, with the keys of all the objects that describe it."""
    if isinstance(document, dict) and not isinstance(document.get("name"), str):
        # Until June 2023 the name was the key of the core object, or of an array of the core and the verbose one.
        for name, parts in document.items():
            yield name, {key: value for part in _objects(parts) for key, value in part.items()}
        return
    # Now the name is a field. An object without one, which has the lengths of sends, belongs to the one before it.
    kernels: list[tuple[str, dict[str, Any]]] = []
    for part in _objects(document):
        if isinstance(part.get("name"), str):
            kernels.append((part.pop("name"), part))
        elif kernels:
            kernels[-1][1].update(part)
    yield from kernels


def _objects(value: Any) -> list[dict[str, Any]]:
    return [part for part in (value if isinstance(value, list) else [value]) if isinstance(part, dict)]


def _statistics(file: File, fields: dict[str, Any]) -> dict[str, Value]:
    statistics = {key: as_value(value) for key, value in fields.items() if value is not None}
    counts = {key: _whole_number(file, key, value) for key, value in statistics.items() if key in COUNTS}
    return statistics | counts | {"binaryHash": str(fields["binaryHash"])}


def _whole_number(file: File, key: str, value: Value) -> int:
    """Return the value as a whole number. A script that rewrites the file may turn 25 into 25.0 or "25"."""
    if match := WHOLE_NUMBER.fullmatch(str(value)):
        return int(match[1])
    raise file.error(f"{key} is {shortened(repr(value), 40)} in place of a whole number")
