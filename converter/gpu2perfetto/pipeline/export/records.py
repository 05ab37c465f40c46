"""Makes the rows of the large views: what each SE recorded, and what analysis adds to it."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from gpu2perfetto.analysis.region_times import Executions
from gpu2perfetto.analysis.se_result import LoadedCapture, SeResult
from gpu2perfetto.common.redaction import Redaction
from gpu2perfetto.common.text import base_names
from gpu2perfetto.model.markers import NO_VALUE, MarkerKind, MarkerRows, Markers
from gpu2perfetto.model.profile import Region
from gpu2perfetto.model.reasons import REASON_NAMES
from gpu2perfetto.model.se_analysis import PIPE_NAMES, Busy, Iterations, SeAnalysis, Waits
from gpu2perfetto.model.se_trace import SIMDS, Category, Counters, OtherSimd, SeTrace, State, States
from gpu2perfetto.model.table import Ints
from gpu2perfetto.model.unit import Crossings
from gpu2perfetto.model.wait_rules import Counter
from gpu2perfetto.pipeline.export.schemas import Names, Sink, add_columns, where
from gpu2perfetto.tracks.amd.ruler import CapturePlacement, SeClock

_CATEGORIES = Names(category.name for category in Category)
_STATES = Names(state.name for state in State)
_WAIT_COUNTERS = Names(counter.name for counter in Counter)
_REASONS = Names(REASON_NAMES)
_PIPES = Names(PIPE_NAMES)
_MARKER_KINDS = Names(kind.name.lower() for kind in MarkerKind)


def source_text(chain: str, redaction: Redaction) -> str | None:
    return redaction.text(base_names(chain) if redaction.active else chain) or None


class CaptureRecords:
    """Writes one capture's rows, a unit of work at a time. The capture's id is `number`.

    It counts the `waves` and `instructions`, and keeps in `end_ts` the time at which the last thing ends.
    """

    def __init__(
        self,
        sink: Sink,
        loaded: LoadedCapture,
        number: int,
        placement: CapturePlacement,
        first_instruction: int,
        redaction: Redaction,
    ) -> None:
        self.waves, self.instructions, self.end_ts = 0, 0, placement.origin
        self._sink, self._capture, self._number, self._redaction = sink, loaded.capture, number, redaction
        self._clocks, self._first_instruction = placement.clocks, first_instruction
        self._uncovered: dict[int, int] = {}  # by pair, the memory instructions whose wait is in a later unit
        self._shifts, code = loaded.alignment.shifts, loaded.code
        self._code_objects, self._pcs = np.append(code.code_object, 0), np.append(code.pc, 0)
        self._texts = Names(map(redaction.text, code.text))
        self._sources = Names(source_text(source, redaction) for source in code.source)
        self._kernels = Names(redaction.text(kernel.name) for kernel in loaded.capture.kernels)

    def add(self, result: SeResult) -> None:
        analysis, se_trace, first_wave = result.analysis, result.analysis.se_trace, result.first_wave_id
        first_id = self._first_instruction + self.instructions
        if result.unit.is_first:
            self._uncovered.clear()
            self._add_waves(se_trace, first_wave)
        self._add_instructions(analysis, first_wave, first_id)
        self._add_waits(analysis.waits, result.crossings, first_id)
        self._add_states(se_trace.states, first_wave)
        self._add_iterations(analysis.iterations, first_wave)
        self._add_pipes(analysis.busy, se_trace.se, self._clocks[se_trace.se])
        self._add_other_simd(se_trace.other_simd, se_trace.se)
        self._add_counters(se_trace.counters, se_trace.se)
        self._reach(se_trace.se, *_ends(analysis))
        for markers in se_trace.markers():
            self._add_markers(markers, first_wave)
            self._reach(se_trace.se, markers.rows.end)

    def _reach(self, se: int, *ends: Ints) -> None:
        self.end_ts = max([self.end_ts, *(self._clocks[se].at(int(end.max())) for end in ends if len(end))])

    def _add_waves(self, se_trace: SeTrace, first_wave: int) -> None:
        waves = se_trace.waves.take(se_trace.kept)
        self.waves += len(waves)
        add_columns(
            self._sink,
            "att_wave",
            len(waves),
            id=first_wave + np.flatnonzero(se_trace.kept),
            capture=self._number,
            dispatch=self._capture.dispatch,
            se=se_trace.se,
            cu=waves.cu,
            simd=waves.simd,
            slot=waves.slot,
            kernel=self._kernels.column(waves.kernel),
            begin_cycle=waves.begin,
            end_cycle=waves.end,
            finished=waves.finished,
        )

    def _add_instructions(self, analysis: SeAnalysis, first_wave: int, first_id: int) -> None:
        table = analysis.se_trace.instructions
        self.instructions += len(table)
        add_columns(
            self._sink,
            "att_instruction",
            len(table),
            id=np.arange(first_id, first_id + len(table)),
            wave_id=_ids(first_wave, table.wave),
            cycle=table.time,
            category=_CATEGORIES.column(table.category),
            stall=table.stall,
            duration=table.duration,
            idle=analysis.idle,
            code_object=where(table.row >= 0, self._code_objects.take(table.row)),
            pc=where(table.row >= 0, self._pcs.take(table.row)),
            text=self._texts.column(table.row),
            source=self._sources.column(table.row),
            hidden=analysis.hidden,
            exposed=table.stall - analysis.hidden,
            reason=_REASONS.column(analysis.reason),
            elapsed=table.time + self._shifts[analysis.se_trace.se],
        )

    def _add_waits(self, waits: Waits, crossings: Crossings, first_id: int) -> None:
        loads, covers = crossings.take(~crossings.is_wait), crossings.take(crossings.is_wait)
        self._uncovered.update(zip(loads.pair.tolist(), _ids(first_id, loads.instruction).tolist(), strict=True))
        earlier = np.array([self._uncovered.pop(pair, -1) for pair in covers.pair.tolist()], np.int64)
        covers, earlier = covers.take(earlier >= 0), earlier[earlier >= 0]
        add_columns(
            self._sink,
            "att_wait",
            len(covers) + len(waits),
            wait_id=_ids(first_id, np.append(covers.instruction, waits.wait)),
            memory_id=np.append(earlier, _ids(first_id, waits.memory)),
            counter=_WAIT_COUNTERS.column(np.append(covers.counter, waits.counter)),
        )

    def _add_states(self, states: States, first_wave: int) -> None:
        add_columns(
            self._sink,
            "att_state",
            len(states),
            wave_id=_ids(first_wave, states.wave),
            cycle=states.time,
            duration=states.duration,
            state=_STATES.column(states.state),
        )

    def _add_iterations(self, iterations: Iterations, first_wave: int) -> None:
        add_columns(
            self._sink,
            "att_iteration",
            len(iterations),
            wave_id=_ids(first_wave, iterations.wave),
            loop_pc=self._pcs.take(iterations.head),
            iteration=iterations.number,
            cycle=iterations.begin,
            duration=iterations.end - iterations.begin,
            code_object=self._code_objects.take(iterations.head),
            source=self._sources.column(iterations.head),
        )

    def _add_markers(self, markers: Markers, first_wave: int) -> None:
        """Words that no table names are rows of att_shaderdata."""
        kinds = np.array([name.kind for name in markers.names], np.int64)
        is_word = kinds[markers.rows.name] == MarkerKind.WORD
        words, rows = markers.rows.take(is_word), markers.rows.take(~is_word)
        add_columns(
            self._sink,
            "att_shaderdata",
            len(words),
            wave_id=_ids(first_wave, words.wave),
            cycle=words.begin,
            value=where(words.value != NO_VALUE, words.value),
        )
        add_columns(
            self._sink,
            "att_marker",
            len(rows),
            wave_id=_ids(first_wave, rows.wave),
            name=self._named([name.name for name in markers.names], rows.name),
            kind=_MARKER_KINDS.column(kinds[rows.name]),
            cycle=rows.begin,
            duration=rows.end - rows.begin,
            depth=rows.depth,
            value=where(rows.value != NO_VALUE, rows.value),
            finished=rows.finished,
            location=Names(source_text(name.location, self._redaction) for name in markers.names).column(rows.name),
        )
        scopes = markers.rows.take(kinds[markers.rows.name] == MarkerKind.SCOPE)
        names = self._named([name.name for name in markers.names], scopes.name)
        kind = Names(["marker"]).column(0 * scopes.name)
        self._add_regions(_ids(first_wave, scopes.wave), names, kind, scopes)

    def add_executions(self, regions: Sequence[Region], table: Executions) -> None:
        """Add the runs through the named regions or the stages, whose names are redacted already."""
        names, kinds = Names(row.name for row in regions), Names(row.kind for row in regions)
        self._add_regions(table.wave, names.column(table.region), kinds.column(table.region), table)

    def _add_regions(self, wave_id: Ints, name: pa.Array, kind: pa.Array, table: Executions | MarkerRows) -> None:
        times = {"cycle": table.begin, "duration": table.end - table.begin, "depth": table.depth}
        add_columns(self._sink, "att_region", len(table), wave_id=wave_id, name=name, kind=kind, **times)

    def _add_counters(self, counters: Counters, se: int) -> None:
        """Positions beyond the list of names are unused, but for any that counted something after all."""
        names = self._capture.counter_names
        used = (counters.index < len(names)) | np.isin(counters.index, counters.index[counters.value != 0])
        counters = counters.take(used)
        unnamed = [f"counter {index}" for index in range(len(names), int(counters.index.max(initial=0)) + 1)]
        add_columns(
            self._sink,
            "att_counter",
            len(counters),
            capture=self._number,
            dispatch=self._capture.dispatch,
            se=se,
            cu=counters.cu,
            counter_index=counters.index,
            name=self._named([*names, *unnamed], counters.index),
            cycle=counters.time,
            value=counters.value,
        )

    def _add_pipes(self, busy: Busy, se: int, clock: SeClock) -> None:
        add_columns(
            self._sink,
            "att_pipe",
            len(busy),
            capture=self._number,
            se=se,
            cu=busy.simd // SIMDS,
            simd=busy.simd % SIMDS,
            pipe=_PIPES.column(busy.pipe),
            ts=clock(busy.begin),
            duration=busy.end - busy.begin,
        )

    def _add_other_simd(self, table: OtherSimd, se: int) -> None:
        add_columns(
            self._sink,
            "att_other_simd",
            len(table),
            capture=self._number,
            se=se,
            cu=table.cu,
            cycle=table.time,
            duration=table.duration,
            category=_CATEGORIES.column(table.category),
        )

    def _named(self, names: Sequence[str], numbers: Ints) -> pa.Array:
        return Names(map(self._redaction.text, names)).column(numbers)


def _ids(first: int, rows: Ints) -> Ints:
    return np.add(rows, first, dtype=np.int64)


def _ends(analysis: SeAnalysis) -> list[Ints]:
    se_trace = analysis.se_trace
    spans = [table.time + table.duration for table in (se_trace.instructions, se_trace.states)]
    return [*spans, se_trace.waves.end[se_trace.kept], analysis.iterations.end, analysis.busy.end]
