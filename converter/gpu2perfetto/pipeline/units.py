"""Cuts an SE into units of work, by its counts of instructions alone.

Batches of whole waves are read, analysed and stored. A unit then takes back a stretch of time of all waves.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from gpu2perfetto.analysis.iterations import find_iterations
from gpu2perfetto.analysis.whole_waves import AnalysedWaves, joined_loops, misses_a_loop, rows_that_ran
from gpu2perfetto.common.column_store import ColumnStore
from gpu2perfetto.model.se_analysis import Iterations, Waits
from gpu2perfetto.model.se_reader import UNWANTED
from gpu2perfetto.model.se_trace import Instructions, SeTrace, States
from gpu2perfetto.model.table import Flags, Ints, Table, counts_of, distinct, picker, sums
from gpu2perfetto.model.unit import Crossings, Unit, WaveCounts, Window
from gpu2perfetto.pipeline.blocks import Runs, SeTable, StoredTable

UNIT_INSTRUCTIONS = 2**18
MARGIN_CYCLES = 4096  # of context on each side; the matrix unit's longest job is far shorter


@dataclass(eq=False)
class UnitRecords:
    """What a unit is analysed from. `se_trace` holds the tables of `waves`.

    The instructions include context: all that overlap `owned` or one of the unit's own instructions, their neighbours
    in each wave, and the memory instructions that their waits covered. The waits are the pairs with both ends here.
    """

    unit: Unit
    se_trace: SeTrace
    waves: AnalysedWaves
    crossings: Crossings


def whole_se(se_trace: SeTrace, waves: AnalysedWaves, rows: Ints, window: Window) -> UnitRecords:
    """Return the one unit of an SE that is one batch, whose waves have these ascending rows."""
    instructions, states, iterations = waves.instructions, waves.states, waves.iterations
    for wave in filter(len, (instructions.wave, states.wave, iterations.wave)):
        wave[:] = rows.astype(np.int32).repeat(counts_of(wave, len(rows)))
    waves = replace(waves, count=len(se_trace.waves))
    unit = Unit(Window(), 0, 1, waves.counts(window))
    return UnitRecords(unit, replace(se_trace, instructions=instructions, states=states), waves, Crossings.empty())


class StoredBatch:
    """A batch of analysed waves in a column store, with what has to be known of it to cut units.

    A memory instruction's row says how many rows later its wait is. `far_waits` has the pairs of blocks that hold a
    memory instruction and its distant wait. `long` has the begins and ends of the long instructions.
    """

    def __init__(self, waves: AnalysedWaves, code_rows: int, window: Window, store: ColumnStore) -> None:
        instructions, states, waits = waves.instructions, waves.states, waves.waits
        self._window, self._store = window, store
        self.counts, self.loops = waves.counts(window), waves.loops
        self.ran = rows_that_ran(instructions, code_rows)
        to_wait, counter = np.zeros(len(instructions), np.int32), np.zeros(len(instructions), np.uint8)
        to_wait[waits.memory], counter[waits.memory] = waits.wait - waits.memory, waits.counter
        columns = {**_columns(instructions), "idle": waves.idle, "to_wait": to_wait, "counter": counter}
        self.instructions = StoredTable(store, instructions.wave, instructions.time, columns, instructions.duration)
        self.states = StoredTable(store, states.wave, states.time, _columns(states))
        self.iterations = self._stored(waves.iterations)
        long = np.flatnonzero(instructions.duration > MARGIN_CYCLES)
        self.long = np.stack([instructions.time[long], instructions.time[long] + instructions.duration[long]])
        blocks = self.instructions.blocks
        # Only a wait that is more than a block later can be beyond the next block.
        far = np.flatnonzero(waits.wait - waits.memory > blocks.size.max(initial=0))
        memory, wait = (np.searchsorted(blocks.first, rows[far], "right") - 1 for rows in (waits.memory, waits.wait))
        self.far_waits = np.stack(divmod(distinct(memory << 32 | wait), 1 << 32))

    def _stored(self, iterations: Iterations) -> StoredTable:
        return StoredTable(self._store, iterations.wave, iterations.begin, _columns(iterations))

    def learn(self, loops: dict[int, int]) -> None:
        """Find the iterations again, with the loops that other batches have shown."""
        table, blocks, names = self.instructions, self.instructions.blocks, _columns(Instructions.empty())
        columns = dict(zip(table.names, table.columns.rows(0, table.rows), strict=True))
        instructions = Instructions(np.repeat(blocks.wave, blocks.size), *(columns[name] for name in names))
        iterations = find_iterations(instructions, loops, len(self.ran))
        self.iterations, self.loops = self._stored(iterations), loops
        inside = iterations.wave[self._window.overlaps(iterations.begin, iterations.end)]
        self.counts = replace(self.counts, iterations=np.bincount(inside, minlength=len(self.counts)))


def _columns(table: Table) -> dict[str, Ints]:
    return {name: column for name, column in vars(table).items() if name != "wave"}


class StoredSe:
    """An SE whose batches are all in a column store. Any thread can take any of its units."""

    def __init__(self, se_trace: SeTrace, batches: list[StoredBatch], rows: list[Ints]) -> None:
        self._se_trace, self._loops = se_trace, joined_loops([batch.loops for batch in batches])
        for batch in batches:
            if misses_a_loop(batch.loops, batch.ran, self._loops):
                batch.learn(self._loops)
        self._instructions = SeTable([batch.instructions for batch in batches], rows)
        self._states = SeTable([batch.states for batch in batches], rows)
        self._iterations = SeTable([batch.iterations for batch in batches], rows)
        self._counts = _by_row(
            WaveCounts.joined([b.counts for b in batches]), np.concatenate(rows), len(se_trace.waves)
        )
        self._long = np.hstack([batch.long for batch in batches])
        first_blocks = np.cumsum([0, *(len(batch.instructions.blocks) for batch in batches[:-1])])
        far_waits = np.hstack([batch.far_waits + first for batch, first in zip(batches, first_blocks, strict=True)])
        far_waits = self._instructions.position[far_waits]
        self._far_memory, self._far_wait = far_waits[:, far_waits[0] >= 0]
        self._follows, self._begin, self._end = self._extents()
        self._windows = self._cut()

    def __len__(self) -> int:
        return len(self._windows)

    def _extents(self) -> tuple[Flags, Ints, Ints]:
        """Find whether each block of instructions goes on from the one before, and the time that it stands for.

        A wave's blocks stand for all of its time, so that a unit in which it issues nothing still has its neighbours.
        """
        blocks, waves = self._instructions.blocks, self._se_trace.waves
        follows = np.diff(blocks.wave, prepend=-1) == 0
        until = np.where(np.roll(follows, -1), np.roll(blocks.begin, -1), waves.end[blocks.wave])
        begin = np.where(follows, blocks.begin, np.minimum(blocks.begin, waves.begin[blocks.wave]))
        return follows, begin, np.maximum(blocks.end, until)

    def _cut(self) -> list[Window]:
        blocks = self._instructions.blocks
        order = np.argsort(blocks.begin, kind="stable")
        total = int(blocks.size.sum())
        count = max(1, round(total / UNIT_INSTRUCTIONS))
        at = np.searchsorted(np.cumsum(blocks.size[order]), np.arange(1, count) * total // count)
        cuts = distinct(blocks.begin[order[at]]).tolist()
        return [Window(begin, end) for begin, end in pairwise([Window.begin, *cuts, Window.end])]

    def unit(self, number: int) -> UnitRecords:
        owned = self._windows[number]
        columns, runs = self._instructions.gather(self._blocks_around(owned))
        idle, to_wait, counter = columns.pop("idle"), columns.pop("to_wait"), columns.pop("counter")
        instructions = Instructions(**columns)
        waits, crossings = _pairs(to_wait, counter, runs, owned.holds(instructions.time))
        states = States(**_beginning_in(self._states, "time", owned))
        iterations = Iterations(**_beginning_in(self._iterations, "begin", owned))
        se_trace = replace(self._se_trace, instructions=instructions, states=states)
        waves = AnalysedWaves(len(se_trace.waves), instructions, states, idle, waits, iterations, self._loops)
        return UnitRecords(Unit(owned, number, len(self), self._counts), se_trace, waves, crossings)

    def _blocks_around(self, owned: Window) -> Flags:
        begins, ends = self._long
        until = max(owned.end + MARGIN_CYCLES, int(ends[owned.holds(begins)].max(initial=0)))
        overlapping = (self._begin <= until) & (self._end >= owned.begin - MARGIN_CYCLES)
        chosen: Flags = overlapping.copy()
        chosen[1:] |= overlapping[:-1] & self._follows[1:]
        chosen[:-1] |= overlapping[1:] & self._follows[1:]
        chosen[self._far_memory[overlapping[self._far_wait]]] = True
        return chosen


def _by_row(counts: WaveCounts, rows: Ints, waves: int) -> WaveCounts:
    wanted = rows != UNWANTED
    return WaveCounts(*(sums(rows[wanted], column[wanted], waves) for column in vars(counts).values()))


def _beginning_in(table: SeTable, begin: str, owned: Window) -> dict[str, Ints]:
    columns, _ = table.gather((table.blocks.begin < owned.end) & (table.blocks.end >= owned.begin))
    inside = picker(owned.holds(columns[begin]))
    return {name: inside(column) for name, column in columns.items()}


def _pairs(to_wait: Ints, counters: Ints, runs: Runs, is_owned: Flags) -> tuple[Waits, Crossings]:
    """Return the pairs whose ends were both gathered, and the owned ends of those that reach into another unit."""
    memory = np.flatnonzero(to_wait)
    pair, counter = runs.source_of(memory), counters[memory]
    wait = runs.rows_of(pair + to_wait[memory])
    here = wait >= 0
    owns_wait = here & is_owned[wait]
    crosses = is_owned[memory] != owns_wait
    crossings = Crossings(np.where(owns_wait, wait, memory), owns_wait, pair, counter).take(crosses)
    return Waits(memory.astype(np.int32), wait.astype(np.int32), counter).take(here), crossings
