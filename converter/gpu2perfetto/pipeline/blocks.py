"""Tables of whole waves in a column store, indexed by time, so that any stretch of them can be taken back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpu2perfetto.common.column_store import ColumnStore
from gpu2perfetto.model.se_reader import UNWANTED
from gpu2perfetto.model.table import Flags, Ints, Table, bounds_of, ranges

BLOCK_ROWS = 128


@dataclass(eq=False)
class RowBlocks(Table):
    """Runs of up to BLOCK_ROWS rows of one wave, from the row `first` on, which lie between `begin` and `end`."""

    wave: Ints
    first: Ints
    size: Ints
    begin: Ints
    end: Ints


class StoredTable:
    """The columns of one batch of waves. `wave` is sorted, and is kept only in the blocks."""

    def __init__(
        self, store: ColumnStore, wave: Ints, begin: Ints, columns: Mapping[str, Ints], duration: Ints | None = None
    ) -> None:
        self.names, self.columns = list(columns), store.put(*columns.values())
        self.rows = len(wave)
        bounds = bounds_of(wave, int(wave[-1]) + 1 if len(wave) else 0)
        counts = -(-np.diff(bounds) // BLOCK_ROWS)
        first = np.repeat(bounds[:-1], counts) + BLOCK_ROWS * ranges(np.zeros_like(counts), counts)
        longest = 0 if duration is None else np.maximum.reduceat(duration, first)
        extent = np.minimum.reduceat(begin, first), np.maximum.reduceat(begin, first) + longest
        self.blocks = RowBlocks(wave[first], first, np.diff(first, append=len(wave)), *extent)


@dataclass(eq=False)
class Runs:
    """Where gathered rows came from. Run i begins at the row `gathered[i]`, which was row `source[i]` of the SE."""

    gathered: Ints
    source: Ints
    size: Ints

    def source_of(self, rows: Ints) -> Ints:
        run = np.searchsorted(self.gathered, rows, "right") - 1
        return np.asarray(rows + (self.source - self.gathered)[run])

    def rows_of(self, sources: Ints) -> Ints:
        """Return the gathered rows, or -1 for those that were not gathered."""
        order = np.argsort(self.source)
        run = order[np.searchsorted(self.source[order], sources, "right") - 1]
        offset = sources - self.source[run]
        return np.where((offset >= 0) & (offset < self.size[run]), self.gathered[run] + offset, -1)


class SeTable:
    """One table of a whole SE, made of its batches' tables. `blocks` are in order of the SE's waves.

    The SE's rows are numbered through the batches. `position` has, for each block as the batches list them, its place
    in `blocks`, or -1.
    """

    def __init__(self, tables: Sequence[StoredTable], waves: Sequence[Ints]) -> None:
        self._tables = tables
        self._first_rows = np.append(0, np.cumsum([table.rows for table in tables]))
        blocks = RowBlocks.joined(
            [
                replace(table.blocks, wave=rows[table.blocks.wave], first=table.blocks.first + first)
                for table, rows, first in zip(tables, waves, self._first_rows[:-1], strict=True)
            ]
        )
        order = np.argsort(blocks.wave, kind="stable")
        order = order[blocks.wave[order] != UNWANTED]
        self.blocks = blocks.take(order)
        self.position = np.full(len(blocks), -1)
        self.position[order] = np.arange(len(order))

    def gather(self, chosen: Flags) -> tuple[dict[str, Ints], Runs]:
        """Return the columns of some blocks, with that of the wave."""
        blocks = self.blocks.take(chosen)
        table = np.searchsorted(self._first_rows, blocks.first, "right") - 1
        starts = np.ones(len(blocks), np.bool_)
        starts[1:] = (blocks.first[1:] != (blocks.first + blocks.size)[:-1]) | (table[1:] != table[:-1])
        gathered = (np.cumsum(blocks.size) - blocks.size)[starts]
        runs = Runs(gathered, blocks.first[starts], np.diff(gathered, append=blocks.size.sum()))
        first = runs.source - self._first_rows[table[starts]]
        pieces = np.column_stack([table[starts], first, first + runs.size]).tolist() or [[0, 0, 0]]
        parts = zip(*(self._tables[number].columns.rows(low, high) for number, low, high in pieces), strict=True)
        columns = dict(zip(self._tables[0].names, map(np.concatenate, parts), strict=True))
        return {"wave": np.repeat(blocks.wave.astype(np.int32), blocks.size), **columns}, runs
