"""A folder's files of records that belong to no wave file: shaderdata, the other SIMD's instructions and counters."""

import msgspec
import numpy as np

from gpu2perfetto.common import limits
from gpu2perfetto.inputs import jsonfile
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
    """Read the words' times, wave slots, values and flags."""
    document = _read(file, "records", problems)
    with shaped(file, "the list of records"):
        time, value, cu, simd, slot, flags = _columns(document, "records", SHADERDATA_COLUMNS)
        wave_slot = wave_slot_of(
            within(cu, 0, CUS, "CU"), within(simd, 0, SIMDS, "SIMD"), within(slot, 0, SLOTS, "slot")
        )
        return within(time, 0, limits.CYCLE, "time"), wave_slot, value, flags


def read_other_simd(file: File, problems: list[Problem]) -> OtherSimd:
    document = _read(file, "instructions", problems)
    with shaped(file, "the list of instructions"):
        time, duration, category = _columns(document, "instructions", OTHER_SIMD_COLUMNS)
        wgp = msgspec.json.decode(document.get("wgp", b"0"))
        return OtherSimd(
            within(np.full(len(time), wgp, np.int64), 0, CUS, "WGP"),
            within(time, 0, limits.CYCLE, "time"),
            within(duration, -(2**31), 2**31, "duration"),
            within(category, 0, len(Category), "category"),
        )


def read_samples(file: File, problems: list[Problem]) -> Counters:
    document = _read(file, "data", problems)
    with shaped(file, "the list of samples"):
        time, *counts, cu, bank = integer_rows(document.get("data"), COUNTER_COLUMNS).T[:COUNTER_COLUMNS]
        within(time, -limits.CYCLE, limits.CYCLE, "time")
        return counters_of(time, within(cu, 0, CUS, "CU"), within(bank, 0, BANKS, "bank"), np.array(counts).T)


def _read(file: File, key: str, problems: list[Problem]) -> dict[str, msgspec.Raw]:
    """Read a file's keys, of which `key` has its rows."""
    document: dict[str, msgspec.Raw] = jsonfile.load(file, problems, dict[str, msgspec.Raw])
    if key not in document:
        problems.append(Problem("missing_key", f"has no key {key!r}, so its records are not shown", file.name))
    return document


def _columns(document: dict[str, msgspec.Raw], key: str, names: tuple[str, ...]) -> list[Ints]:
    """Take the columns under a key, by the names that the file gives them."""
    schema = list(msgspec.json.decode(document.get(f"{key}_schema", b"null")) or names)
    rows = integer_rows(document.get(key), len(schema))
    return [rows[:, schema.index(name)] for name in names]
