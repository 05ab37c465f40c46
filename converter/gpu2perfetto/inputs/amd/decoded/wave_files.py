"""A folder's wave files: the instructions and the timeline of each wave on the traced CU."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpu2perfetto import limits
from gpu2perfetto.inputs import jsonfile
from gpu2perfetto.inputs.amd.decoded.index import WaveFile
from gpu2perfetto.inputs.amd.decoded.number_rows import TAKEN, ColumnKind, Scan
from gpu2perfetto.inputs.amd.se_records import negative_duration_problems, negative_durations
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.jsonfile import integer_rows, within
from gpu2perfetto.light_dataclass import light_dataclass
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.se_trace import CUS, NOT_RESUMED, Category, Instructions, State, States, Waves, wave_slot_of
from gpu2perfetto.model.table import Ints

INT32 = 2**31

# An instruction's row has its time, category, stall, duration and line. A span's has its state and duration.
_CYCLES = ColumnKind(np.int32, -INT32, INT32)
_INSTRUCTION_COLUMNS = (
    ColumnKind(np.int64, 0, limits.CYCLE),
    ColumnKind(np.uint8, 0, 2**8),
    _CYCLES,
    _CYCLES,
    ColumnKind(np.int64, 0, 2**62),
)
_SPAN_COLUMNS = ColumnKind(np.uint8, 0, len(State)), ColumnKind(np.int64, -INT32, INT32)


@light_dataclass
class TracedWave:
    """What a wave file holds, with 0 for its wave's number."""

    cu: int
    instructions: Instructions
    states: States


def read_wave(file: File, listed: WaveFile, row_of_line: Ints, problems: list[Problem]) -> TracedWave:
    try:
        cu, instructions, (state, span) = _scanned(file, row_of_line)
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
        cu, instructions, (state, span) = _parsed(file, row_of_line, problems)
    negative = negative_durations(instructions, int(np.count_nonzero(span < 0)))
    problems += negative_duration_problems(negative, file.name)
    return TracedWave(cu, instructions, States.from_timeline(0, listed.begin, state, span))


def _scanned(file: File, row_of_line: Ints) -> tuple[int, Instructions, tuple[Ints, Ints]]:
    """A file as rocprofv3 writes it."""
    scan = Scan(file.read())
    columns, (state, span) = scan.columns("instructions", _INSTRUCTION_COLUMNS), scan.columns("timeline", _SPAN_COLUMNS)
    scan.skip("waitcnt")
    wave = scan.document()["wave"]
    if not wave["instructions"] == wave["timeline"] == TAKEN:
        raise ValueError
    return _cu(wave), _instructions(columns, row_of_line), (state, span)


def _parsed(file: File, row_of_line: Ints, problems: list[Problem]) -> tuple[int, Instructions, tuple[Ints, Ints]]:
    """Any file, with a message for what is wrong in it."""
    document = jsonfile.parse(file, problems)
    with jsonfile.shaped(file, "the wave"):
        wave = document["wave"]
        cu = _cu(wave)
    with jsonfile.shaped(file, "the list of instructions"):
        time, category, stall, duration, line, *_ = integer_rows(wave.get("instructions"), 5).T
        columns = (
            within(time, 0, limits.CYCLE, "time").copy(),
            np.where((category >= 0) & (category < len(Category)), category, Category.NONE).astype(np.uint8),
            within(stall, -INT32, INT32, "stall").astype(np.int32),
            within(duration, -INT32, INT32, "duration").astype(np.int32),
            np.where(line < 0, len(row_of_line), line),
        )
    with jsonfile.shaped(file, "the timeline"):
        state, span, *_ = integer_rows(wave.get("timeline"), 2).T
        timeline = (
            within(state, 0, len(State), "state").astype(np.uint8),
            within(span, -INT32, INT32, "duration").copy(),
        )
    return cu, _instructions(columns, row_of_line), timeline


def _cu(wave: Any) -> int:
    cu = wave["cu"]
    return cu if type(cu) is int and 0 <= cu < CUS else int(within(np.array([cu], np.int64), 0, CUS, "CU")[0])


def _instructions(columns: Sequence[Ints], row_of_line: Ints) -> Instructions:
    time, category, stall, duration, line = columns
    # AMD's decoder leaves placeholders above the last category for instructions whose kind never arrived.
    category[category >= len(Category)] = Category.NONE
    wave = np.zeros(len(time), np.int32)
    return Instructions(wave, time, category, stall, duration, row_of_line.take(line, mode="clip"))


def joined(waves: Waves, traced: list[tuple[int, WaveFile]], step: int, unknown_kernel: int) -> tuple[Waves, Ints]:
    """The waves of the occupancy, with any that only a wave file knows, and the row of each traced wave.

    `traced` has the CU of each wave file. The occupancy's times are rounded down to `step`,
    and the wave files' are exact.
    """
    cu, simd, slot, begin, end = np.array([(cu, *listed[1:]) for cu, listed in traced], np.int64).reshape(-1, 5).T
    wave_slot = wave_slot_of(cu, simd, slot)
    by_begin = {key: row for row, key in enumerate(_keys(waves.wave_slot, waves.begin, step))}
    unstarted = (~waves.started).nonzero()[0]
    by_end = dict(zip(_keys(waves.wave_slot[unstarted], waves.end[unstarted], step), unstarted.tolist(), strict=True))
    keys = zip(_keys(wave_slot, begin, step), _keys(wave_slot, end, step), strict=True)
    rows = np.array([by_begin.get(first, by_end.get(last, -1)) for first, last in keys], np.int64)
    new, yes = rows < 0, np.ones(len(rows), np.bool_)
    added = Waves(wave_slot, begin, end, np.full(len(rows), unknown_kernel), ~yes, yes, np.full(len(rows), NOT_RESUMED))
    rows[new] = len(waves) + np.arange(new.sum())
    waves = Waves.joined([waves, added.take(new)])
    waves.begin[rows] = begin
    exact = waves.finished[rows] & (waves.end[rows] // step == end // step)
    waves.end[rows[exact]] = end[exact]
    order = np.lexsort((waves.begin, waves.wave_slot))
    return waves.take(order), np.argsort(order)[rows]


def _keys(wave_slot: Ints, time: Ints, step: int) -> list[tuple[int, int]]:
    return list(zip(wave_slot.tolist(), (time // step).tolist(), strict=True))
