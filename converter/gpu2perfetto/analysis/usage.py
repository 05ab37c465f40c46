"""How much is in use over time: wave slots and pipes."""

import numpy as np

from gpu2perfetto.model.table import Ints, distinct


def resident_waves(begin: Ints, end: Ints) -> tuple[Ints, Ints]:
    """Return the times at which the number of resident waves changes, and that number."""
    begins, ends = np.sort(begin), np.sort(np.maximum(begin, end))
    times = distinct(np.concatenate([begins, ends]))
    return times, begins.searchsorted(times, "right") - ends.searchsorted(times, "right")


def covered_until(times: Ints, begin: Ints, end: Ints) -> Ints:
    """Count the cycles before each time that the periods cover. There must be some, in order and apart."""
    latest = np.maximum(begin.searchsorted(times, "right") - 1, 0)
    covered: Ints = (
        (end - begin).cumsum()[latest] - end[latest] + np.minimum(np.maximum(times, begin[latest]), end[latest])
    )
    return covered
