"""Gives decoded records their places in the code, and adds the records that only the code shows."""

from dataclasses import dataclass

import numpy as np

from gpu2perfetto.common.text import counted
from gpu2perfetto.inputs.amd.code.isa import InstructionKind
from gpu2perfetto.inputs.amd.code.program import Program
from gpu2perfetto.inputs.amd.code.walk import Walker
from gpu2perfetto.inputs.amd.se_records import Occurrences
from gpu2perfetto.inputs.amd.sqtt.gfx9_tokens import CYCLES_PER_DELTA
from gpu2perfetto.inputs.amd.sqtt.traced import Messages
from gpu2perfetto.model.code import UNPLACED
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.se_trace import Category, Instructions, State, States, Waves
from gpu2perfetto.model.table import Ints, bounds_of

LONGEST = np.iinfo(np.int32).max  # of a record's duration


@dataclass(frozen=True)
class AnchoredWaves:
    """The waves that have records: their ends, and the bounds of their records and of their anchors."""

    end: Ints
    bounds: Ints
    anchor_bounds: Ints
    anchor_record: Ints
    anchor_row: Ints


def stitch(
    program: Program,
    instructions: Instructions,
    messages: Messages,
    waves: AnchoredWaves,
    generation: int,
    no_barrier_waits: bool,
) -> tuple[Instructions, Occurrences, dict[str, Ints]]:
    """Place the instructions. Return them with the messages among them, the misfits and the silent barrier waits."""
    walker = Walker(program, instructions, messages, generation, no_barrier_waits)
    walker.walk(waves.bounds, waves.end, waves.anchor_bounds, waves.anchor_record, waves.anchor_row)
    instructions = _with_messages(program, instructions, messages, walker.message_rows())
    return instructions, _misfits(program, walker.misfits.drain()), walker.silent_waits.drain()


def _with_messages(program: Program, instructions: Instructions, messages: Messages, row: Ints) -> Instructions:
    """Give each of gfx9's messages a record, unless it is the arrival at a barrier, whose record is the wait.

    Where the code is not known, a message that an immediate follows may be such an arrival, and gets no record.
    """
    is_barrier = np.isin(instructions.category[messages.entry], (Category.IMMED, Category.CONTEXT))
    is_barrier &= np.diff(messages.entry, append=-1) != 0
    is_barrier[row != UNPLACED] = program.kind[row[row != UNPLACED]] == InstructionKind.BARRIER
    if is_barrier.all():
        return instructions
    messages, row = messages.take(~is_barrier), row[~is_barrier]
    stall = np.minimum(messages.stall, LONGEST - CYCLES_PER_DELTA)
    added = instructions.wave[messages.entry], messages.time - stall, Category.MESSAGE, stall, stall + CYCLES_PER_DELTA
    return _inserted(instructions, messages.entry, (*added, row))


def _inserted(instructions: Instructions, before: Ints, added: tuple[Ints | int, ...]) -> Instructions:
    columns = zip(vars(instructions).values(), added, strict=True)
    return Instructions(*(np.insert(column, before, new) for column, new in columns))


def withdraw_after_loss(program: Program, instructions: Instructions, waves: Waves, losses: Ints) -> None:
    """Take the pcs from a wave's records after a packet loss, unless all fitted and the last is the program's end.

    Lost tokens shift the later records against the code, long before a misfit shows it.
    """
    next_loss = np.append(losses, np.iinfo(np.int64).max)[np.searchsorted(losses, waves.begin)]
    bounds = bounds_of(instructions.wave, len(waves))
    for wave in np.flatnonzero((next_loss <= waves.end) & (np.diff(bounds) > 0)):
        records = instructions.take(slice(bounds[wave], bounds[wave + 1]))
        rows = records.row[records.category != Category.CONTEXT]
        if not (len(rows) and rows.min() != UNPLACED and program.kind[rows[-1]] == InstructionKind.END):
            records.row[records.time + records.duration >= next_loss[wave]] = UNPLACED


def _misfits(program: Program, misfits: dict[str, Ints]) -> Occurrences:
    if not len(misfits["row"]):
        return Occurrences()
    time, category, row = (int(column[0]) for column in misfits.values())
    misfit = f"a {Category(category).name} record at cycle {time:,}"
    if row == UNPLACED:
        what = f"{misfit} lies beyond the known code"
    else:
        code = program.code.rows[row]
        name = code.text or f"the {InstructionKind(program.kind[row]).name} instruction"
        what = f"{misfit} does not fit {name} at {code.pc:#x} of code object {code.code_object}"
    return Occurrences(len(misfits["row"]), time, what)


def misfit_problems(misfits: Occurrences, file: str) -> list[LocatedProblem]:
    cause = f"{counted(misfits.total, 'misfit')}, the first because {misfits.why}; "
    cause += "no pc is given from there to the next anchor. Is the code from the same build?"
    return [LocatedProblem("misfit", cause, file, misfits.total, cycle=misfits.cycle)] if misfits.total else []


def with_silent_waits(
    instructions: Instructions, states: States, waits: dict[str, Ints]
) -> tuple[Instructions, States]:
    """Give each barrier wait that left no record the gap before the next instruction, as a record and as a state."""
    if not len(waits["record"]):
        return instructions, states
    record, first = np.unique(waits["record"], return_index=True)
    inside = (record > 0) & (instructions.wave[record] == instructions.wave[record - 1])
    inside &= instructions.row[record - 1] != UNPLACED
    record, row = record[inside], waits["row"][first][inside]
    if not len(record):
        return instructions, states
    wave, begin = instructions.wave[record], instructions.time[record - 1] + instructions.duration[record - 1]
    pressed = record[(instructions.time[record] == begin) & (instructions.duration[record] > 1)]
    instructions.time[pressed] += 1
    instructions.duration[pressed] -= 1
    end = np.maximum(instructions.time[record], begin)
    added = (wave, begin, Category.IMMED, 0, np.minimum(end - begin, LONGEST), row)
    waiting = States(wave, begin, end - begin, np.full(len(wave), State.WAIT, np.uint8))
    return _inserted(instructions, record, added), _cut_in(states, waiting)


def _cut_in(states: States, waits: States) -> States:
    """Put each wait that lies inside one span of its wave in the place of that part of the span."""
    both = States.joined([states, waits.take(waits.duration > 0)])
    order = np.lexsort((both.time, both.wave))
    both, is_wait = both.take(order), order >= len(states)
    host = np.maximum.accumulate(np.where(is_wait, 0, np.arange(len(both))))
    host_end = (both.time + both.duration)[host]
    fits = ~is_wait | (~is_wait[host] & (both.wave[host] == both.wave) & (both.time + both.duration <= host_end))
    both, is_wait, host_state, host_end = both.take(fits), is_wait[fits], both.state[host][fits], host_end[fits]
    # What is left of a host runs from its own begin, or from the end of a wait in it, to the next wait or to its end.
    rest_begin = np.where(is_wait, both.time + both.duration, both.time)
    rest_end = np.where(np.append(is_wait[1:], False), np.append(both.time[1:], 0), host_end)
    pieces = States.joined([States(both.wave, rest_begin, rest_end - rest_begin, host_state), both.take(is_wait)])
    pieces = pieces.take(pieces.duration > 0)
    return pieces.take(np.lexsort((pieces.time, pieces.wave)))
