"""A folder's files of records that belong to no wave file: shaderdata, the other SIMD's instructions and counters."""

from typing import Any

import numpy as np

from gpu2perfetto import limits
from gpu2perfetto.inputs.amd.se_records import counters_of
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.jsonfile import integer_rows, shaped, within
from gpu2perfetto.model.se_trace import CUS, SIMDS, SLOTS, Category, Counters, OtherSimd, wave_slot_of
from gpu2perfetto.model.table import Ints

SHADERDATA_COLUMNS = ("time", "value", "cu", "simd", "wave_id", "flags")
OTHER_SIMD_COLUMNS = ("time", "duration", "category")
COUNTER_COLUMNS = 7
BANKS = 4


def shaderdata_of(file: File, document: Any) -> tuple[Ints, Ints, Ints, Ints]:
    """Times, places, values and flags."""
    with shaped(file, "the list of records"):
        time, value, cu, simd, slot, flags = _columns(document, "records", SHADERDATA_COLUMNS)
        wave_slot = wave_slot_of(
            within(cu, 0, CUS, "CU"), within(simd, 0, SIMDS, "SIMD"), within(slot, 0, SLOTS, "slot")
        )
        return within(time, 0, limits.CYCLE, "time"), wave_slot, value, flags


def other_simd_of(file: File, document: Any) -> OtherSimd:
    with shaped(file, "the list of instructions"):
        time, duration, category = _columns(document, "instructions", OTHER_SIMD_COLUMNS)
        return OtherSimd(
            within(np.full(len(time), document.get("wgp", 0), np.int64), 0, CUS, "WGP"),
            within(time, 0, limits.CYCLE, "time"),
            within(duration, -(2**31), 2**31, "duration"),
            within(category, 0, len(Category), "category"),
        )


def samples_of(file: File, document: Any) -> Counters:
    with shaped(file, "the list of samples"):
        time, *counts, cu, bank = integer_rows(document.get("data"), COUNTER_COLUMNS).T[:COUNTER_COLUMNS]
        within(time, -limits.CYCLE, limits.CYCLE, "time")
        return counters_of(time, within(cu, 0, CUS, "CU"), within(bank, 0, BANKS, "bank"), np.array(counts).T)


def _columns(document: Any, key: str, names: tuple[str, ...]) -> list[Ints]:
    """Columns by the names that the file gives them."""
    schema = list(document.get(f"{key}_schema") or names)
    rows = integer_rows(document.get(key), len(schema))
    return [rows[:, schema.index(name)] for name in names]
