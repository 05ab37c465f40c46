"""gfx9's hardware counter samples. The hardware leaves out those that are all 0, and AMD's decoder puts some back."""

import numpy as np

from gpu2perfetto.inputs.amd.se_records import COUNTERS_PER_BANK, counters_of
from gpu2perfetto.model.se_trace import Counters
from gpu2perfetto.model.table import Ints


def counters_from_samples(samples: dict[str, Ints], intervals: list[tuple[int, int]]) -> Counters:
    """Make counters of the samples, with zeros after each gap and one interval after the last of each CU and bank."""
    order = np.lexsort((samples["bank"], samples["cu"]))
    time, cu, bank = (samples[column][order] for column in ("time", "cu", "bank"))
    counts = np.column_stack([samples[f"count{column}"][order] for column in range(COUNTERS_PER_BANK)])
    announced, interval = intervals[-1] if intervals else (0, 0)
    if not (interval and len(time)):
        return counters_of(time, cu, bank, counts)
    last = np.append((cu[1:] != cu[:-1]) | (bank[1:] != bank[:-1]), True)
    following = np.append(time[1:], 0)
    known = time >= announced
    after = np.flatnonzero((time > 0) & np.where(last, known, following > time + interval))
    zero_time = np.where(known & ~last, following, time + interval)[after]
    columns = ((time, zero_time), (cu, cu[after]), (bank, bank[after]), (counts, 0))
    time, cu, bank, counts = (np.insert(column, after + 1, zeros, axis=0) for column, zeros in columns)
    return counters_of(time, cu, bank, counts)
