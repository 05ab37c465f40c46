"""Joins each memory instruction to the wait that covered it."""

import cython
import numpy as np
from cython.cimports.gpu2perfetto.compiled.types import I32s, I64s, i64

from gpu2perfetto.model.se_analysis import Waits
from gpu2perfetto.model.table import Ints, run_starts
from gpu2perfetto.perfetto.batches import Flows
from gpu2perfetto.perfetto.lanes import Lanes

FIRST_FLOW = 2**32  # trace_processor numbers the flows of a merged JSON trace from 0
FLOWS_PER_TRACK = 2**16


def wait_flows(waits: Waits, ts: Ints, tracks: list[int], track: Ints) -> Flows:
    """An id is used again once its flow has ended, as that deflates.

    Events with one timestamp on different lanes have no set order, so an id stays taken for a nanosecond more.
    """
    starts = run_starts(own := track[waits.memory])
    runs = np.append(starts, len(waits))
    number = Lanes(FLOWS_PER_TRACK).pack(runs, np.arange(len(starts)), ts[waits.memory], ts[waits.wait] + 1)
    ids = np.repeat(FIRST_FLOW + np.array(tracks, np.int64)[own[starts]] * FLOWS_PER_TRACK, np.diff(runs))
    ids += number
    return _by_row(len(ts), waits.memory, waits.wait, ids)


def _by_row(rows: int, source: I32s, target: I32s, ids: I64s) -> Flows:
    """A counting sort, from the back."""
    flows = Flows(np.zeros(rows + 1, np.int32), np.empty(2 * len(ids), np.int64))
    bounds: I32s = flows.bounds
    signed_ids: I64s = flows.ids
    index: i64
    with cython.nogil:
        for index in range(ids.shape[0]):
            bounds[source[index]] += 1
            bounds[target[index]] += 1
        for index in range(1, bounds.shape[0]):
            bounds[index] += bounds[index - 1]
        for index in range(ids.shape[0] - 1, -1, -1):
            bounds[source[index]] -= 1
            signed_ids[bounds[source[index]]] = ids[index]
            bounds[target[index]] -= 1
            signed_ids[bounds[target[index]]] = -ids[index]
    return flows
