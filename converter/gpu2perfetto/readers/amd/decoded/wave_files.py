"""A folder's wave files: the instructions and the timeline of each wave on the traced CU."""

from dataclasses import dataclass

import numpy as np
import simdjson

from gpu2perfetto import limits
from gpu2perfetto.model.engine import CUS, Category, Instructions, State
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.table import Ints
from gpu2perfetto.readers import jsonfile
from gpu2perfetto.readers.amd.decoded.index import WaveFile
from gpu2perfetto.readers.amd.engines import negative_durations
from gpu2perfetto.readers.files import File
from gpu2perfetto.readers.jsonfile import integer_rows, within

INT32 = 2**31


@dataclass(frozen=True)
class TracedWave:
    """`instructions.wave` is still to be filled in."""

    listed: WaveFile
    cu: int
    instructions: Instructions
    span_state: Ints
    span_duration: Ints


def read_wave(
    file: File, listed: WaveFile, row_of_line: Ints, parser: simdjson.Parser, problems: list[Problem]
) -> TracedWave:
    document = jsonfile.parse(file, problems, parser)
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
