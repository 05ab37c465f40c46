"""A folder's wave files: the instructions and the timeline of each wave on the traced CU."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import numpy as np

from gpu2perfetto.common import limits
from gpu2perfetto.common.errors import InputError
from gpu2perfetto.inputs import jsonfile
from gpu2perfetto.inputs.amd.code.code_json import CodeJson
from gpu2perfetto.inputs.amd.decoded.index import Index, WaveFile
from gpu2perfetto.inputs.amd.decoded.number_rows import ColumnKind, RowFile
from gpu2perfetto.inputs.amd.se_records import negative_duration_problems, negative_durations
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.code import UNPLACED, Code
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.se_reader import WaveBatch
from gpu2perfetto.model.se_trace import CUS, NOT_RESUMED, Category, Instructions, State, States, Waves, wave_slot_of
from gpu2perfetto.model.table import Flags, Ints, bounds_of

LISTS = {"instructions": "instructions", "timeline": "states"}  # a wave file's lists, and what each gives
INT32 = 2**31
_MESSAGES = {"s_ttracedata", "s_wakeup", "s_sendmsg", "s_sendmsghalt"}
_NO_LINE = 2**62  # beyond the code, like any line that is not there

_INSTRUCTION_COLUMNS = (
    ColumnKind("time", np.int64, 0, limits.CYCLE),
    # AMD's decoder leaves placeholders above the last category for instructions whose kind never arrived.
    ColumnKind("category", np.uint8, 0, len(Category), instead=Category.NONE),
    ColumnKind("stall", np.int32, -INT32, INT32),
    ColumnKind("duration", np.int32, -INT32, INT32),
    ColumnKind("line", np.int64, 0, _NO_LINE, instead=_NO_LINE),
)
_SPAN_COLUMNS = ColumnKind("state", np.uint8, 0, len(State)), ColumnKind("duration", np.int64, -INT32, INT32)


@dataclass(eq=False)
class TracedWave:
    """What a wave file holds, in the columns above. `lacks` names the lists that it should have and has not."""

    file: File
    listed: WaveFile
    cu: int
    instructions: Sequence[Ints]
    timeline: Sequence[Ints]
    lacks: Sequence[str]


def read_wave(file: File, listed: WaveFile, problems: list[LocatedProblem]) -> TracedWave:
    said = len(problems)
    content = RowFile(file, {"instructions": _INSTRUCTION_COLUMNS, "timeline": _SPAN_COLUMNS}.get, problems)
    with jsonfile.shaped(file, "the wave"):
        wave = content.document["wave"]
        if not 0 <= (cu := int(wave["cu"])) < CUS:
            raise ValueError(f"it has the impossible CU {cu}")
    with jsonfile.shaped(file, "the list of instructions"):
        instructions = content.columns(wave.get("instructions"), _INSTRUCTION_COLUMNS)
    with jsonfile.shaped(file, "the timeline"):
        timeline = content.columns(wave.get("timeline"), _SPAN_COLUMNS)
    # Null stands for an empty list, so it is a loss only in a wave that ran instructions.
    ran = bool(len(instructions[0]) or content.document.get("num_insts"))
    lacks = [key for key in LISTS if key not in wave or (wave[key] is None and ran)]
    is_cut_short = len(problems) > said
    return TracedWave(file, listed, cu, instructions, timeline, [] if is_cut_short else lacks)


def batch_of(waves: Sequence[TracedWave], row_of_line: Ints, problems: list[LocatedProblem]) -> WaveBatch:
    """Join waves into a batch. They are taken at once, since a thread waits for the GIL after each NumPy call."""
    begin = np.array([wave.listed.begin for wave in waves], np.int64)
    if not waves:
        return WaveBatch(begin, Instructions.empty(), States.empty())
    wave, time, category, stall, duration, line = _numbered([wave.instructions for wave in waves])
    instructions = Instructions(wave, time, category, stall, duration, row_of_line.take(line, mode="clip"))
    span_wave, state, span = _numbered([wave.timeline for wave in waves])
    if min(duration.min(initial=0), span.min(initial=0)) < 0:
        for traced, rows in zip(waves, pairwise(bounds_of(wave, len(waves))), strict=True):
            negative = negative_durations(instructions.take(slice(*rows)), int((traced.timeline[1] < 0).sum()))
            problems += negative_duration_problems(negative, traced.file.name)
    return WaveBatch(begin, instructions, States.from_timelines(begin, span_wave, state, span))


def _numbered(tables: list[Sequence[Ints]]) -> list[Ints]:
    """Join the tables into one, whose first column says which each row is from."""
    number = np.arange(len(tables), dtype=np.int32).repeat([len(table[0]) for table in tables])
    return [number, *(tables[0] if len(tables) == 1 else map(np.concatenate, zip(*tables, strict=True)))]


def lost_messages(files: dict[str, File], index: Index, code_json: CodeJson) -> bool:
    """Tell whether a folder lacks gfx9's markers and other messages, as when AMD's 0.1.6 decoded it.

    That decoder then passes over an instruction, and mostly loses the wave's pcs from there on. The first wave that
    comes to a message shows it.
    """
    is_message = np.append(message_rows(code_json.code, index.generation), False)  # the last is for UNPLACED
    for listed in chain.from_iterable(index.waves.values()) if is_message.any() else ():
        with suppress(InputError, KeyError):
            ran = batch_of([read_wave(files[listed.name], listed, [])], code_json.row_of_line, []).instructions
            ran = ran.take(ran.category != Category.CONTEXT)
            if (ran.category[is_message[ran.row]] == Category.MESSAGE).any():
                return False
            passes_over = (np.diff(ran.row) > 1) & (ran.category[:-1] != Category.JUMP)
            if passes_over.any() or (ran.row == UNPLACED).any():
                return True
    return False


def message_rows(code: Code, generation: int) -> Flags:
    """Flag the instructions whose records AMD's decoder 0.1.6 drops."""
    return code.mnemonics.map(lambda mnemonic: generation == 9 and mnemonic in _MESSAGES, bool)[:-1]


def with_traced_waves(
    waves: Waves, traced: list[tuple[int, WaveFile]], step: int, unknown_kernel: int
) -> tuple[Waves, Ints]:
    """Return the waves of the occupancy, with any that only a wave file knows, and the row of each traced wave.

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
    waves = replace(waves, begin=waves.begin.copy(), end=waves.end.copy())
    if (new := rows < 0).any():
        yes, kernel = np.ones(len(rows), np.bool_), np.full(len(rows), unknown_kernel)
        added = Waves(wave_slot, begin, end, kernel, ~yes, yes, np.full(len(rows), NOT_RESUMED))
        rows[new] = len(waves) + np.arange(new.sum())
        waves = Waves.joined([waves, added.take(new)])
    waves.begin[rows] = begin
    exact = waves.finished[rows] & (waves.end[rows] // step == end // step)
    waves.end[rows[exact]] = end[exact]
    order = np.lexsort((waves.begin, waves.wave_slot))
    return waves.take(order), order.argsort()[rows]


def _keys(wave_slot: Ints, time: Ints, step: int) -> list[tuple[int, int]]:
    return list(zip(wave_slot.tolist(), (time // step).tolist(), strict=True))
