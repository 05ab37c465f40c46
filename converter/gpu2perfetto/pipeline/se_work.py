"""The tasks that take one SE from its files to analysed units."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice

from gpu2perfetto.analysis.gpu_traffic import traffic_of
from gpu2perfetto.analysis.reasons import reasons_of
from gpu2perfetto.analysis.region_rows import stage_pieces
from gpu2perfetto.analysis.region_times import find_visits
from gpu2perfetto.analysis.se_result import LoadedCapture, SeResult
from gpu2perfetto.analysis.simd import share_simds
from gpu2perfetto.analysis.unit_sums import sum_unit
from gpu2perfetto.analysis.whole_waves import AnalysedWaves, WaveRules, analyse_waves
from gpu2perfetto.analysis.window import shown_part
from gpu2perfetto.common.column_store import ColumnStore
from gpu2perfetto.common.options import Options
from gpu2perfetto.common.workers import Size, Workers
from gpu2perfetto.model import se_reader
from gpu2perfetto.model.capture import Contents
from gpu2perfetto.model.se_analysis import SeAnalysis, Waits
from gpu2perfetto.model.se_reader import UNWANTED, Batch, SeReader
from gpu2perfetto.model.se_trace import SeTrace
from gpu2perfetto.model.table import Ints
from gpu2perfetto.model.unit import Crossings, Window, window_of
from gpu2perfetto.pipeline.selection import among, wanted_waves
from gpu2perfetto.pipeline.units import StoredBatch, StoredSe, UnitRecords, whole_se

TINY_SE_RECORDS = 20_000
MOST_INSTRUCTIONS_AT_ONCE = 3_000_000  # in batches under way, so that many threads do not each hold a long wave


@dataclass(eq=False)
class SeWork:
    """One SE of a capture, and how the user wants it read."""

    loaded: LoadedCapture
    contents: Contents
    rules: WaveRules
    named_pieces: Ints | None  # of each row of the code, if the user has named regions
    se: int
    options: Options
    workers: Workers

    @property
    def window(self) -> Window:
        return window_of(self.options, -self.loaded.alignment.shifts[self.se])

    @property
    def size(self) -> Size:
        summary = next(summary for summary in self.loaded.capture.summaries if summary.se == self.se)
        return Size.TINY if summary.records < TINY_SE_RECORDS else Size.LONG

    def begin(self) -> Iterator[SeResult]:
        """A task for any thread, which does all of a small SE, and starts the batches of a large one.

        Only the thread that waits for the workers may go through the result.
        """
        keep = partial(wanted_waves, capture=self.loaded.capture, window=self.window, options=self.options)
        reader, store = self.contents.open_se(self.se, keep), ColumnStore()
        batches = reader.batches()
        first, *second = islice(batches, 2)
        if second or first.size > se_reader.SMALL_SE_INSTRUCTIONS:
            tasks = (partial(self._store_batch, batch, store) for batch in chain([first], second, batches))
            return self._units(
                reader, map(self.workers.result, [self.workers.start(task, Size.LONG) for task in tasks])
            )
        waves = analyse_waves(first.read(), self.rules)
        se_trace, (rows,) = self._finish(reader)
        if (rows[:1] != UNWANTED).all() and (rows[1:] > rows[:-1]).all():
            return iter([self._analyse(whole_se(se_trace, waves, rows, self.window))])
        stored = StoredSe(se_trace, [self._stored(waves, store)], [rows])
        return (self._unit(stored, number) for number in range(len(stored)))

    def _store_batch(self, batch: Batch, store: ColumnStore) -> StoredBatch:
        with self.workers.holding(batch.size / MOST_INSTRUCTIONS_AT_ONCE):
            return self._stored(analyse_waves(batch.read(), self.rules), store)

    def _stored(self, waves: AnalysedWaves, store: ColumnStore) -> StoredBatch:
        return StoredBatch(waves, self.rules.code_rows, self.window, store)

    def _finish(self, reader: SeReader) -> tuple[SeTrace, list[Ints]]:
        se_trace, rows = reader.finish()
        if cus := self.options.cu:
            counters = se_trace.counters.take(among(se_trace.counters.cu, cus))
            other_simd = se_trace.other_simd.take(among(se_trace.other_simd.cu, cus))
            se_trace = replace(se_trace, counters=counters, other_simd=other_simd)
        return se_trace, rows

    def _units(self, reader: SeReader, pending: Iterator[StoredBatch]) -> Iterator[SeResult]:
        batches = list(pending)
        se_trace, rows = self._finish(reader)
        del reader, pending
        stored = StoredSe(se_trace, batches, rows)
        yield from self.workers.results(partial(self._unit, stored, number) for number in range(len(stored)))

    def _unit(self, stored: StoredSe, number: int) -> SeResult:
        return self._analyse(stored.unit(number))

    def _analyse(self, records: UnitRecords) -> SeResult:
        """The profile needs every analysis, but the trace shows only those that were asked for."""
        loaded, unit, se_trace, waves = self.loaded, records.unit, records.se_trace, records.waves
        busy, hidden = share_simds(waves.instructions, se_trace.waves, loaded.on_chip.matrix_cycles)
        reason = reasons_of(waves.instructions, waves.waits, loaded.code, loaded.on_chip.chip)
        analysis = SeAnalysis(se_trace, waves.idle, hidden, reason, waves.waits, waves.iterations, busy, waves.loops)
        window, shift, crossings = self.window, loaded.alignment.shifts[self.se], records.crossings
        sums = sum_unit(analysis, loaded.code, loaded.on_chip.chip, shift, window, unit.owned)
        pieces = stage_pieces(loaded.code, waves.loops) if self.named_pieces is None else self.named_pieces
        if pieces is not None and len(se_trace.instructions):
            sums.visits.append(find_visits(se_trace, pieces, unit.owned, shift))
        sums.traffic = traffic_of(analysis, loaded, unit.owned)
        if "waits" not in self.options.tracks:
            analysis, crossings = replace(analysis, waits=Waits.empty()), Crossings.empty()
        return SeResult(unit, *shown_part(analysis, crossings, unit, window), window, sums)
