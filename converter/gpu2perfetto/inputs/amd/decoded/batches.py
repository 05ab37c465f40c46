"""A folder's files of records that belong to no wave file: shaderdata, the other SIMD's instructions and counters."""

import numpy as np

from gpu2perfetto.common import limits
from gpu2perfetto.inputs.amd.decoded.number_rows import ANY_COLUMNS, RowFile
from gpu2perfetto.inputs.amd.se_records import counters_of
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.jsonfile import shaped, within
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.se_trace import CUS, SIMDS, SLOTS, Category, Counters, OtherSimd, wave_slot_of
from gpu2perfetto.model.table import Ints

SHADERDATA_COLUMNS = ("time", "value", "cu", "simd", "wave_id", "flags")
OTHER_SIMD_COLUMNS = ("time", "duration", "category")
COUNTER_COLUMNS = 7
BANKS = 4


def read_shaderdata(file: File, problems: list[LocatedProblem]) -> tuple[Ints, Ints, Ints, Ints]:
    """Read the words' times, wave slots, values and flags."""
    content = _read(file, "records", problems)
    with shaped(file, "the list of records"):
        time, value, cu, simd, slot, flags = _columns(content, "records", SHADERDATA_COLUMNS)
        wave_slot = wave_slot_of(
            within(cu, 0, CUS, "CU"), within(simd, 0, SIMDS, "SIMD"), within(slot, 0, SLOTS, "slot")
        )
        return within(time, 0, limits.CYCLE, "time"), wave_slot, value, flags


def read_other_simd(file: File, problems: list[LocatedProblem]) -> OtherSimd:
    content = _read(file, "instructions", problems)
    with shaped(file, "the list of instructions"):
        time, duration, category = _columns(content, "instructions", OTHER_SIMD_COLUMNS)
        return OtherSimd(
            within(np.full(len(time), content.document.get("wgp", 0), np.int64), 0, CUS, "WGP"),
            within(time, 0, limits.CYCLE, "time"),
            within(duration, -(2**31), 2**31, "duration"),
            within(category, 0, len(Category), "category"),
        )


def read_samples(file: File, problems: list[LocatedProblem]) -> Counters:
    content = _read(file, "data", problems)
    with shaped(file, "the list of samples"):
        time, *counts, cu, bank = content.columns(content.document.get("data"), ANY_COLUMNS[:COUNTER_COLUMNS])
        within(time, -limits.CYCLE, limits.CYCLE, "time")
        return counters_of(time, within(cu, 0, CUS, "CU"), within(bank, 0, BANKS, "bank"), np.array(counts).T)


def _read(file: File, key: str, problems: list[LocatedProblem]) -> RowFile:
    """Read a file that has its rows under `key`."""
    content = RowFile(file, {key: ANY_COLUMNS}.get, problems)
    if key not in content.document:
        problems.append(LocatedProblem("missing_key", f"has no key {key!r}, so its records are not shown", file.name))
    return content


def _columns(content: RowFile, key: str, names: tuple[str, ...]) -> list[Ints]:
    """Take the columns under a key, by the names that the file gives them."""
    schema = list(content.document.get(f"{key}_schema") or names)
    columns = content.columns(content.document.get(key), ANY_COLUMNS[: len(schema)])
    return [columns[schema.index(name)] for name in names]
