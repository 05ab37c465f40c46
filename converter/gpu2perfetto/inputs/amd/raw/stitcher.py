"""Stitches a stream's traced waves to the code, a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from gpu2perfetto.inputs.amd import se_records
from gpu2perfetto.inputs.amd.addresses import NULL_PC, CodeLoad, Pc, resolve
from gpu2perfetto.inputs.amd.code import stitching
from gpu2perfetto.inputs.amd.code.program import Program
from gpu2perfetto.inputs.amd.se_records import Occurrences
from gpu2perfetto.inputs.amd.sqtt import stream
from gpu2perfetto.inputs.amd.sqtt.traced import Anchors, TracedRecords, TracedWaves
from gpu2perfetto.model.code import UNPLACED
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.se_reader import Batch, WaveBatch, in_batches
from gpu2perfetto.model.se_trace import Category, Instructions, Waves
from gpu2perfetto.model.table import Flags, Ints

Loads: TypeAlias = Sequence[Sequence[CodeLoad]]  # as `resolve` takes them


@dataclass(eq=False)
class WavesToStitch:
    """Some of the waves in `records`. Their rows in `waves` are `rows`, and `kept` says which of those are wanted.

    `losses` has the sorted times of packet loss, at least until these waves end.
    """

    records: TracedRecords
    traced: TracedWaves
    rows: Ints
    waves: Waves
    kept: Flags
    losses: Ints


class _Faults(NamedTuple):
    """What went wrong in one batch."""

    negative_durations: Occurrences
    misfits: Occurrences
    unplaced: Occurrences


class Stitcher:
    """Makes the batches of one SE, and remembers what went wrong in them."""

    def __init__(self, program: Program, loads: Loads, source: stream.DecodedStream | stream.StreamDecoding) -> None:
        self._program, self._loads, self._source = program, loads, source
        self._faults: list[_Faults] = []

    def batches(self, to_stitch: WavesToStitch) -> Iterator[tuple[Batch, Ints]]:
        """Give at least one batch, each with the positions of its waves in `to_stitch.traced`."""
        order = np.argsort(to_stitch.rows, kind="stable")
        order = order[to_stitch.kept[to_stitch.rows[order]]]
        entries = to_stitch.traced.entries[order]
        for part in in_batches(entries):
            read = partial(self._read, to_stitch, order[part], len(self._faults))
            self._faults.append(_Faults(Occurrences(), Occurrences(), Occurrences()))
            yield Batch(int(entries[part].sum()), read), order[part]

    def _read(self, to_stitch: WavesToStitch, positions: Ints, number: int) -> WaveBatch:
        program, source, records = self._program, self._source, to_stitch.records
        traced, waves = to_stitch.traced.take(positions), to_stitch.waves.take(to_stitch.rows[positions])
        instructions, states, negative_spans = records.tables(traced)
        negative_durations = se_records.negative_durations(instructions, negative_spans)
        anchored, targets = _anchored(traced, waves, records.anchors(traced), self._loads, program)
        generation, no_barrier_waits = source.dialect.generation, source.records.no_barrier_waits
        instructions, misfits, waits = stitching.stitch(
            program, instructions, records.messages(traced), anchored, generation, no_barrier_waits
        )
        self._faults[number] = _Faults(negative_durations, misfits, _unplaced(instructions, targets, program))
        if len(to_stitch.losses):
            stitching.withdraw_after_loss(program, instructions, waves, to_stitch.losses)
        return WaveBatch(waves.begin, *stitching.with_silent_waits(instructions, states, waits))

    def problems(self, file: str) -> list[LocatedProblem]:
        negative, misfits, unplaced = map(Occurrences.joined, zip(*self._faults, strict=True))
        return [
            *se_records.negative_duration_problems(negative, file),
            *(stitching.misfit_problems(misfits, file) or se_records.no_code_problems(unplaced, file, partial=False)),
        ]


def _anchored(
    traced: TracedWaves, waves: Waves, anchors: Anchors, loads: Loads, program: Program
) -> tuple[stitching.AnchoredWaves, list[Pc]]:
    pcs, position = resolve(anchors.address, anchors.time, loads)
    rows = np.array([program.code.row_at(*pc) for pc in pcs], np.int64)[position]
    bounds, anchor_bounds = (np.append(0, np.cumsum(counts)) for counts in (traced.entries, traced.anchors))
    entry = np.minimum(anchors.entry, np.repeat(traced.entries, traced.anchors))
    record = np.maximum.accumulate(np.repeat(bounds[:-1], traced.anchors) + entry)
    return stitching.AnchoredWaves(waves.end, bounds, anchor_bounds, record, rows), pcs


def _unplaced(instructions: Instructions, targets: list[Pc], program: Program) -> Occurrences:
    """Return the instructions with no pc, and the reason for that if it is not a misfit."""
    if instructions.row.min(initial=0) != UNPLACED:
        return Occurrences()
    unplaced = (instructions.row == UNPLACED) & ~np.isin(instructions.category, (Category.CONTEXT, Category.NONE))
    missing = next((pc for pc in targets if pc != NULL_PC and program.code.row_at(*pc) == UNPLACED), None)
    if missing is None:
        why = "the stream does not say where their wave was"
    elif missing.code_object:
        why = f"there is no code for {missing.address:#x} of code object {missing.code_object}; "
        why += "add its .out file or the dispatch's code.json, or use --code-object FILE"
    else:
        why = f"no known code is loaded at {missing.address:#x}; use --code-object FILE@ADDRESS"
    return Occurrences(int(unplaced.sum()), int(instructions.time[unplaced.argmax()]), why)
