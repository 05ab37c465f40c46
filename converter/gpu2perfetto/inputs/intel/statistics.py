"""Reads the statistics files, in each of the shapes that the compiler has written."""

import os
import re
from collections.abc import Iterator
from typing import Any

from gpu2perfetto.common.errors import InputError
from gpu2perfetto.common.text import shortened
from gpu2perfetto.inputs import jsonfile
from gpu2perfetto.inputs.compression import SUFFIXES
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.intel import KEYS, ZEINFO
from gpu2perfetto.inputs.intel.retries import mark_kept
from gpu2perfetto.model.compilations import Compilation, Usage, Value, as_value
from gpu2perfetto.model.inputs import Inputs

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
WHOLE_NUMBER = re.compile(r"(-?[0-9]{1,20})(?:\.0+)?")


def read_statistics(files: list[File], wanted: re.Pattern[str] | None) -> Inputs:
    inputs = Inputs()
    programs = _programs(files, inputs.refusals)
    for zeinfo, compilations in programs:
        if chosen := [c for c in compilations if not wanted or wanted.search(c.name) or wanted.search(c.readable_name)]:
            inputs.sources += mark_kept(chosen, zeinfo, inputs.problems)
    if wanted and programs and not inputs.sources:
        names = sorted({shortened(c.readable_name, 100) for _, compilations in programs for c in compilations})
        shown = ", ".join(names[:MOST_NAMES_SHOWN]) + (" and more" if len(names) > MOST_NAMES_SHOWN else "")
        inputs.refusals.append(InputError(files[0].root, f"--kernel {wanted.pattern} matches none of {shown}"))
    return inputs


def _programs(files: list[File], refusals: list[InputError]) -> list[tuple[File | None, list[Compilation]]]:
    """The compilations that were built together, with their `.zeinfo` if there is one."""
    programs: dict[str, tuple[File | None, list[Compilation]]] = {}
    for file in files:
        parts = FILE_NAME.fullmatch(file.basename)
        program = file.path.with_name(parts["program"]) if parts else file.path
        simd, retry = (int(parts["simd"]), int(parts["retry"] or 0)) if parts else (None, None)
        try:
            kernels = _kernels(file)
        except InputError as refusal:
            refusals.append(refusal)
            continue
        if str(program) not in programs:
            programs[str(program)] = _beside(file, program.name + ZEINFO) if parts else None, []
        programs[str(program)][1].extend(
            Compilation(file.name, str(program), name, simd, retry, str(values["binaryHash"]), _usage(values), values)
            for name, values in kernels
        )
    return list(programs.values())


def _usage(statistics: dict[str, Value]) -> Usage:
    def count(key: str) -> int | None:
        value = statistics.get(key)
        return value if isinstance(value, int) and 0 <= value < 2**63 else None

    return Usage(
        **{field: count(key) for field, key in KEY_OF_FIELD.items()},
        pressure=count(PRESSURE) or count(PRESSURE_BEFORE_ALLOCATION),  # from version 2.19, 0 is "not measured"
        spills=any(map(count, SPILL_COUNTS)),
    )


def _beside(file: File, name: str) -> File | None:
    """Looks on the disk, since a user who names `*.stats.json` has not named the rest."""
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
    """Each kernel's name, with the keys of all the objects that describe it."""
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
    """A script that rewrites the file may turn 25 into 25.0 or "25"."""
    if match := WHOLE_NUMBER.fullmatch(str(value)):
        return int(match[1])
    raise file.error(f"{key} is {shortened(repr(value), 40)} in place of a whole number")
