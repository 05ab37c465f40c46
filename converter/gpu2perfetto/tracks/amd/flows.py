"""Gives ids to the arrows: from each memory instruction to the wait that covered it, and from causes to examples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cython
import numpy as np
from cython.cimports.gpu2perfetto.compiled.types import I32s, I64s, i64

from gpu2perfetto.model.se_analysis import Waits
from gpu2perfetto.model.table import Ints, Table, run_starts
from gpu2perfetto.model.unit import Crossings
from gpu2perfetto.perfetto.batches import Flows
from gpu2perfetto.perfetto.lanes import Lanes

FIRST_FLOW = 2**32  # trace_processor numbers the flows of a merged JSON trace from 0
FLOWS_PER_TRACK = 2**16
ODD_UNIT = 2**48
FIRST_CROSSING = 2**62
PAIRS_PER_SE = 2**36
FIRST_ITERATION, FIRST_EXAMPLE = 2**54, 2**55  # those of merged timelines are higher
IDS_PER_CAPTURE = 2**36
ARROWS_TO_EXAMPLE = 2  # one from a cause and one from a pattern; any further ones go by way of those


@dataclass(eq=False)
class ExampleFlows(Table):
    """These are the instructions of a unit that may turn out to be examples, each with the first of its ids.

    A slice's arrows must be known when it is written, which is before the causes are. An id with one end is unseen.
    """

    instruction: Ints
    id: Ints


def example_flow(capture: int, number: Any) -> Any:
    """Give the first id of the instruction, or of each instruction, with this number in its capture."""
    return FIRST_EXAMPLE + capture * IDS_PER_CAPTURE + ARROWS_TO_EXAMPLE * number


def flow_ids(waits: Waits, ts: Ints, tracks: Sequence[int], track: Ints, unit: int) -> Ints:
    """Give an id to each pair within a unit. One is used again once its flow has ended, as that deflates.

    Events with one timestamp on different lanes have no set order, so an id stays taken for a nanosecond more, and
    neighbouring units share none.
    """
    starts = run_starts(of_memory := track[waits.memory])
    runs = np.concatenate([starts, [len(waits)]])
    number = Lanes(FLOWS_PER_TRACK).pack(runs, np.arange(len(starts)), ts[waits.memory], ts[waits.wait] + 1)
    first_ids = FIRST_FLOW + unit % 2 * ODD_UNIT + np.array(tracks, np.int64)[of_memory[starts]] * FLOWS_PER_TRACK
    return np.asarray(first_ids.repeat(runs[1:] - runs[:-1]) + number)


def flows_by_row(
    rows: int, waits: Waits, ids: Ints, crossings: Crossings, first_wave_id: int, examples: ExampleFlows
) -> Flows:
    """Gather the flows of each instruction. A pair that reaches into another unit has an id that no other has."""
    crossing_ids = (FIRST_CROSSING + first_wave_id * PAIRS_PER_SE % FIRST_CROSSING) + crossings.pair
    row = [waits.wait, waits.memory, crossings.instruction, *[examples.instruction] * ARROWS_TO_EXAMPLE]
    flows = [-ids, ids, np.where(crossings.is_wait, -crossing_ids, crossing_ids)]
    flows += [examples.id + number for number in range(ARROWS_TO_EXAMPLE)]
    return _sorted(rows, np.concatenate(row, dtype=np.int32), np.concatenate(flows))


def _sorted(rows: int, row: I32s, ids: I64s) -> Flows:
    """Sort the ids by their row, with a counting sort from the back."""
    flows = Flows(np.zeros(rows + 1, np.int32), np.empty(len(ids), np.int64))
    bounds: I32s = flows.bounds
    sorted_ids: I64s = flows.ids
    index: i64
    with cython.nogil:
        for index in range(ids.shape[0]):
            bounds[row[index]] += 1
        for index in range(1, bounds.shape[0]):
            bounds[index] += bounds[index - 1]
        for index in range(ids.shape[0] - 1, -1, -1):
            bounds[row[index]] -= 1
            sorted_ids[bounds[row[index]]] = ids[index]
    return flows
