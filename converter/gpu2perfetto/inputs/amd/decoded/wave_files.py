"""A folder's wave files: the instructions and the timeline of each wave on the traced CU."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpu2perfetto import limits
from gpu2perfetto.inputs import jsonfile
from gpu2perfetto.inputs.amd.decoded.index import WaveFile
from gpu2perfetto.inputs.amd.se_records import negative_durations
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.jsonfile import integer_rows, within
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.se_trace import CUS, NOT_RESUMED, Category, Instructions, State, States, Waves, wave_slot_of
from gpu2perfetto.model.table import Ints

INT32 = 2**31


@dataclass(frozen=True)
class TracedWave:
    """`instructions.wave` is still to be filled in."""

    listed: WaveFile
    cu: int
    instructions: Instructions
    span_state: Ints
    span_duration: Ints


def wave_of(file: File, document: Any, listed: WaveFile, row_of_line: Ints, problems: list[Problem]) -> TracedWave:
    with jsonfile.shaped(file, "the wave"):
        wave = document["wave"]
        cu = int(within(np.array([wave["cu"]], np.int64), 0, CUS, "CU")[0])
    with jsonfile.shaped(file, "the list of instructions"):
        time, category, stall, duration, line = np.ascontiguousarray(integer_rows(wave.get("instructions"), 5).T[:5])
        within(time, 0, limits.CYCLE, "time")
        within(stall, -INT32, INT32, "stall")
        within(duration, -INT32, INT32, "duration")
    with jsonfile.shaped(file, "the timeline"):
        state, span = np.ascontiguousarray(integer_rows(wave.get("timeline"), 2).T[:2])
        within(state, 0, len(State), "state")
        within(span, -INT32, INT32, "duration")
    # AMD's decoder leaves placeholders above the last category for instructions whose kind never arrived.
    category[category.view(np.uint64) >= len(Category)] = Category.NONE
    rows = row_of_line[np.minimum(line.view(np.uint64), len(row_of_line) - 1).view(np.int64)]
    instructions = Instructions.of(np.empty(len(time), np.int32), time.copy(), category, stall, duration, rows)
    problems += negative_durations(instructions, int(np.count_nonzero(span < 0)), file.name)
    return TracedWave(listed, cu, instructions, state.astype(np.uint8), span.astype(np.int32))


def joined(waves: Waves, traced: list[TracedWave], step: int, unknown_kernel: int) -> tuple[Waves, Ints]:
    """The waves of the occupancy, with any that only a wave file knows, and the row of each traced wave.

    The occupancy's times are rounded down to `step`, and the wave files' are exact.
    """
    cu, simd, slot, begin, end = np.array([(t.cu, *t.listed[1:]) for t in traced], np.int64).reshape(-1, 5).T
    wave_slot = wave_slot_of(cu, simd, slot)
    by_begin = {key: row for row, key in enumerate(_keys(waves.wave_slot, waves.begin, step))}
    by_end = {key: row for row, key in enumerate(_keys(waves.wave_slot, waves.end, step)) if not waves.started[row]}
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


def tables(traced: list[TracedWave], rows: Ints) -> tuple[Instructions, States]:
    """`rows` are those of the waves, and are sorted."""
    for own, row in zip(traced, rows, strict=True):
        own.instructions.wave.fill(row)
    begins = np.array([own.listed.begin for own in traced], np.int64)
    counts = np.array([len(own.span_state) for own in traced], np.int64)
    state = np.concatenate([np.empty(0, np.uint8), *(own.span_state for own in traced)])
    duration = np.concatenate([np.empty(0, np.int32), *(own.span_duration for own in traced)])
    instructions = Instructions.joined([own.instructions for own in traced])
    return instructions, States.from_timelines(rows, begins, counts, state, duration)
