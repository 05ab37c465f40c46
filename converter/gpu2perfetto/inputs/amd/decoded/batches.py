"""A folder's files of records that belong to no wave file: shaderdata, the other SIMD's instructions and counters."""

from contextlib import suppress
from typing import Any

import numpy as np

from gpu2perfetto.common import limits
from gpu2perfetto.inputs import jsonfile
from gpu2perfetto.inputs.amd.decoded.number_rows import TAKEN, Scan
from gpu2perfetto.inputs.amd.se_records import counters_of
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.jsonfile import integer_rows, shaped, within
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.se_trace import CUS, SIMDS, SLOTS, Category, Counters, OtherSimd, wave_slot_of
from gpu2perfetto.model.table import Ints

SHADERDATA_COLUMNS = ("time", "value", "cu", "simd", "wave_id", "flags")
OTHER_SIMD_COLUMNS = ("time", "duration", "category")
COUNTER_COLUMNS = 7
BANKS = 4


def read_shaderdata(file: File, problems: list[Problem]) -> tuple[Ints, Ints, Ints, Ints]:
    """Times, wave slots, values and flags."""
    with shaped(file, "the list of records"):
        _, (time, value, cu, simd, slot, flags) = _read(file, "records", SHADERDATA_COLUMNS, problems)
        wave_slot = wave_slot_of(
            within(cu, 0, CUS, "CU"), within(simd, 0, SIMDS, "SIMD"), within(slot, 0, SLOTS, "slot")
        )
        return within(time, 0, limits.CYCLE, "time"), wave_slot, value, flags


def read_other_simd(file: File, problems: list[Problem]) -> OtherSimd:
    with shaped(file, "the list of instructions"):
        document, (time, duration, category) = _read(file, "instructions", OTHER_SIMD_COLUMNS, problems)
        return OtherSimd(
            within(np.full(len(time), document.get("wgp", 0), np.int64), 0, CUS, "WGP"),
            within(time, 0, limits.CYCLE, "time"),
            within(duration, -(2**31), 2**31, "duration"),
            within(category, 0, len(Category), "category"),
        )


def read_samples(file: File, problems: list[Problem]) -> Counters:
    document = jsonfile.parse(file, problems)
    with shaped(file, "the list of samples"):
        time, *counts, cu, bank = integer_rows(document.get("data"), COUNTER_COLUMNS).T[:COUNTER_COLUMNS]
        within(time, -limits.CYCLE, limits.CYCLE, "time")
        return counters_of(time, within(cu, 0, CUS, "CU"), within(bank, 0, BANKS, "bank"), np.array(counts).T)


def _read(file: File, key: str, names: tuple[str, ...], problems: list[Problem]) -> tuple[Any, list[Ints]]:
    """The document, and the columns under a key, by the names that the file gives them."""
    with suppress(ValueError, TypeError, LookupError, RecursionError):
        scan = Scan(file.read())
        columns, document = np.hstack([grid.copy() for grid in scan.rows(key)]), scan.document()
        if document[key] == TAKEN and len(schema := list(document.get(f"{key}_schema") or names)) <= len(columns):
            return document, [columns[schema.index(name)] for name in names]
    document = jsonfile.parse(file, problems)
    schema = list(document.get(f"{key}_schema") or names)
    rows = integer_rows(document.get(key), len(schema))
    return document, [rows[:, schema.index(name)] for name in names]
