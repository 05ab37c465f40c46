"""Sums up one unit of work for the profile."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from gpu2perfetto.analysis.barriers import NOT_TRACED, Meetings, find_meetings
from gpu2perfetto.analysis.idle import idle_before
from gpu2perfetto.analysis.loops import jumps_of
from gpu2perfetto.analysis.profile_sums import (
    COUNTER_BITS,
    NO_BARRIER,
    Lifetimes,
    Paths,
    ProfileSums,
    RowSums,
    left_early,
)
from gpu2perfetto.analysis.retiming import retimed
from gpu2perfetto.analysis.row_counts import Count, count_rows, number_rows, state_cycles
from gpu2perfetto.analysis.simd_cycles import NO_NUMBER, RowKinds, share_cycles
from gpu2perfetto.analysis.value_counts import value_counts
from gpu2perfetto.model import operations
from gpu2perfetto.model.chips import Chip
from gpu2perfetto.model.code import Code
from gpu2perfetto.model.operations import Operation
from gpu2perfetto.model.se_analysis import Busy, Iterations, Pipe, SeAnalysis
from gpu2perfetto.model.se_trace import CUS, SIMDS, SLOTS, Waves
from gpu2perfetto.model.table import Flags, Ints, run_lengths, run_starts, sums
from gpu2perfetto.model.unit import Window

# A wave's path is the sum of a mark for each instruction. The low bits count those that give results.
RESULT_BITS = 24
MARK_FACTOR = 0x2545F4914F6CDD1D


def sum_unit(analysis: SeAnalysis, code: Code, chip: Chip, shift: int, window: Window, owned: Window) -> ProfileSums:
    """`analysis` is not yet clipped. `window` is the user's range, and `owned` the stretch that this unit accounts for.

    `shift` takes the SE's cycles to those from the capture's first wave.
    """
    unit = _UnitSummer(_with_present_waves(analysis) if owned else analysis, code, shift, window, owned)
    unit.add_lifetimes(analysis.se_trace.waves, analysis.se_trace.kept)
    unit.add_states()
    unit.add_counters()
    if len(analysis.se_trace.instructions):
        unit.add_instructions(chip)
        unit.add_waits()
        unit.add_loops()
        unit.add_pipes()
    return unit.sums


def _with_present_waves(analysis: SeAnalysis) -> SeAnalysis:
    """Numbers anew the waves that have instructions here, so that a unit costs the same however many the SE has."""
    se_trace, wave = analysis.se_trace, analysis.se_trace.instructions.wave
    starts = run_starts(wave)
    numbers = np.arange(len(starts), dtype=np.int32).repeat(run_lengths(starts, len(wave)))
    waves, instructions = se_trace.waves.take(wave[starts]), replace(se_trace.instructions, wave=numbers)
    return replace(analysis, se_trace=replace(se_trace, waves=waves, instructions=instructions))


class _UnitSummer:
    """A unit of work while it is summed up."""

    def __init__(self, analysis: SeAnalysis, code: Code, shift: int, window: Window, owned: Window) -> None:
        self.sums = ProfileSums()
        self._analysis, self._code, self._shift, self._window, self._owned = analysis, code, shift, window, owned
        self._trace, self._instructions = analysis.se_trace, analysis.se_trace.instructions
        self._retimed = self._instructions  # `add_instructions` brings them into the diagnosis's form
        self._inside = Window(max(window.begin, owned.begin), min(window.end, owned.end))

    def _simd_of(self, waves: Waves) -> Ints:
        return np.asarray(self._trace.se * CUS * SIMDS + waves.wave_slot // SLOTS)

    def _owns(self, begin: Ints) -> Flags:
        return (begin >= self._owned.begin) & (begin < self._owned.end)

    def _counted(self, rows: Ints) -> Flags:
        owned = self._owns(self._instructions.time.take(rows))
        return owned & self._in_window(rows) if self._window else owned

    def _in_window(self, rows: Ints) -> Flags:
        time = self._instructions.time[rows]
        return self._window.overlaps(time, time + self._instructions.duration[rows])

    def add_lifetimes(self, waves: Waves, kept: Flags) -> None:
        waves = waves.take((kept & self._owns(waves.begin)).nonzero()[0])
        begin = np.maximum(waves.begin, max(-self._shift, self._window.begin))
        end = np.maximum(begin, np.minimum(waves.end, self._window.end))
        self.sums.lifetimes.append(Lifetimes(self._simd_of(waves), begin + self._shift, end + self._shift))

    def add_states(self) -> None:
        """A unit has only the states that it owns."""
        states, duration = self._trace.states, self._trace.states.duration
        if self._window:
            duration = duration * self._window.overlaps(states.time, states.time + duration)
        self.sums.states += state_cycles(states.state, duration)

    def add_counters(self) -> None:
        counters = self._trace.counters
        if len(counters):
            totals = sums(counters.index, counters.value * self._inside.overlaps(counters.time, counters.time), 0)
            self.sums.counters.update(dict(enumerate(totals.tolist())))

    def add_instructions(self, chip: Chip) -> None:
        number, row, category = number_rows(self._instructions, len(self._code))
        code_row = np.minimum(row, len(self._code))
        has_text = self._code.operation[code_row] != Operation.NO_TEXT.value
        operation = np.where(has_text, self._code.operation[code_row], operations.OPERATION_OF_CATEGORY[category])
        may_store = np.where(has_text, self._code.stores[code_row], operation == Operation.VMEM.value)
        results = may_store | (operation == Operation.MATRIX.value)
        marks = ((row + 1) * MARK_FACTOR >> RESULT_BITS) ** 2 << RESULT_BITS | results
        counts, by_category, length, path = count_rows(self._analysis, number, marks, self._owned, self._window)
        self.sums.by_category += by_category
        early = self._add_paths(length, path)
        self._retimed, arrivals = retimed(self._instructions, number, operation, chip.generation)
        analysis = replace(self._analysis, se_trace=replace(self._trace, instructions=self._retimed))
        if self._retimed is not self._instructions:
            self._add_corrections(analysis, arrivals, number, row, counts)
        meetings = self._meet(number, operation, arrivals)
        cycles = share_cycles(analysis, RowKinds(number, operation, may_store), chip, meetings, early, self._inside)
        barrier = np.where(cycles.barrier == NO_NUMBER, NO_BARRIER, row[cycles.barrier])
        rows = RowSums(row, category, counts, cycles.direct, cycles.passed, barrier, cycles.early)
        self.sums.rows = rows if (row[1:] > row[:-1]).all() else rows.take(row.argsort())

    def _add_corrections(self, analysis: SeAnalysis, arrivals: Ints, number: Ints, row: Ints, counts: Ints) -> None:
        """Note by how much the counts of the retimed records, in `analysis`, differ from the recorded ones."""
        begin, time = self._trace.waves.begin, self._retimed.time[arrivals]
        idle = analysis.idle + idle_before(self._retimed, begin) - idle_before(self._instructions, begin)
        change = (
            count_rows(replace(analysis, idle=idle), number, np.zeros_like(row), self._owned, self._window)[0] - counts
        )
        counted = self._owns(time) & self._window.overlaps(time, time)
        change[:, Count.HITS] -= np.bincount(number[arrivals[counted]], minlength=len(row))
        changed = change.any(axis=1)
        self.sums.corrections = dict(zip(row[changed].tolist(), change[changed], strict=True))

    def _add_paths(self, length: Ints, path: Ints) -> Flags:
        """Note each wave's path. Returns which waves left early, as far as this unit shows."""
        waves, window = self._trace.waves, self._window
        whole = waves.started & waves.finished & (waves.begin >= window.begin) & (waves.end <= window.end)
        results = path & (1 << RESULT_BITS) - 1 != 0
        paths = Paths(self._simd_of(waves), waves.slot, waves.begin, waves.end, length, path, results, whole)
        self.sums.paths.append(paths.take(length > 0))
        return left_early(paths, len(self._code)) & self._owns(waves.begin) & self._owns(waves.end - 1)

    def _meet(self, number: Ints, operation: Ints, arrivals: Ints) -> Meetings:
        if not (operation == Operation.BARRIER.value).any():
            return Meetings.empty()
        executed, kinds = operation.take(number), (Operation.BARRIER, Operation.BARRIER_SIGNAL)
        executed[arrivals] = Operation.CONTROL.value
        barriers, signals = ((executed == kind.value).nonzero()[0] for kind in kinds)
        meetings = find_meetings(self._retimed, self._trace.waves, barriers, signals)
        waiting = meetings.take((meetings.late != NOT_TRACED) & (meetings.late != meetings.first))
        waiting = waiting.take(self._counted(waiting.last))
        late_slot = self._trace.waves.wave_slot[self._instructions.wave[waiting.late]] % (SIMDS * SLOTS)
        self.sums.late_waves.count(self._instructions.row[waiting.last], late_slot)
        return meetings

    def add_waits(self) -> None:
        instructions, waits = self._instructions, self._analysis.waits
        if self._inside:
            waits = waits.take(self._counted(waits.wait))
        memory, wait = waits.memory.astype(np.intp), waits.wait.astype(np.intp)
        memory_row = instructions.row.take(memory)
        drawn = self._in_window(memory) if self._window else slice(None)
        pairs = memory_row.astype(np.int64) << COUNTER_BITS | waits.counter
        self.sums.covered.count(instructions.row.take(wait)[drawn], pairs[drawn])
        kind = operations.WAIT_REASON_OF.take(self._code.operation).take(memory_row)
        decides = kind == self._analysis.reason.take(wait)
        self._add_wait_timings(memory[decides], wait[decides])

    def _add_wait_timings(self, memory: Ints, wait: Ints) -> None:
        """The pairs are those whose memory instruction is of the kind that its wait waits for."""
        instructions = self._retimed
        newest = np.full(len(instructions), -1, np.int32)
        np.maximum.at(newest, wait, memory.astype(np.int32))
        is_newest = newest.take(wait) == memory
        memory, wait = memory[is_newest], wait[is_newest]
        row, issued = instructions.row[wait], instructions.time[memory] + instructions.duration[memory]
        self.sums.wait_leads.count(row, instructions.time[wait] - issued)
        self.sums.wait_stalls.count(row, instructions.stall[wait])

    def add_loops(self) -> None:
        row, iterations = self._instructions.row, self._analysis.iterations
        jumps = jumps_of(self._instructions)
        jumps = jumps[self._counted(jumps)] if self._inside else jumps
        self.sums.jumps.count(row[jumps], row[jumps + 1])
        self.sums.loop_tails = dict(self._analysis.loops)
        if len(iterations):
            self._add_iterations(iterations.take(self._window.overlaps(iterations.begin, iterations.end)))

    def _add_iterations(self, iterations: Iterations) -> None:
        self.sums.iterations.count(iterations.head, iterations.end - iterations.begin)
        heads, entries = value_counts(iterations.head[iterations.number == 0].astype(np.int64))
        self.sums.loop_entries.update(dict(zip(heads.tolist(), entries.tolist(), strict=True)))

    def add_pipes(self) -> None:
        busy, inside = self._analysis.busy, self._inside
        begin, end = (times.clip(inside.begin, inside.end) if inside else times for times in (busy.begin, busy.end))
        starts = run_starts(busy.pipe)
        self.sums.busy += sums(busy.pipe[starts], np.add.reduceat(end - begin, starts), len(Pipe))
        if Pipe.MATRIX.value in busy.pipe[starts]:
            self._add_matrix_gaps(busy.take((busy.pipe == Pipe.MATRIX.value) & (busy.begin < self._owned.end)))

    def _add_matrix_gaps(self, matrix: Busy) -> None:
        """A gap belongs to the unit in which it ends."""
        if not len(matrix):
            return
        begin, end = matrix.end[:-1], matrix.begin[1:]
        counted = (matrix.simd[1:] == matrix.simd[:-1]) & self._owns(end) & self._window.overlaps(begin, end)
        self.sums.matrix_gaps.count(0, (end - begin)[counted])
        for first, stop in pairwise([*run_starts(matrix.simd).tolist(), len(matrix)]):
            simd = self._trace.se * CUS * SIMDS + int(matrix.simd[first])
            if self._inside.begin <= matrix.begin[first] < self._inside.end:
                self.sums.matrix_resumes[simd] = int(matrix.begin[first])
            self.sums.matrix_pauses[simd] = int(matrix.end[stop - 1])
