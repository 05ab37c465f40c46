"""The compiled search for a free lane, against a plain one."""

import numpy as np
import pytest

from gpu2perfetto.perfetto.lanes import Lanes


@pytest.mark.parametrize("seed", range(10))
def test_each_slice_takes_the_first_free_lane_of_its_track(seed):
    random, lanes, busy_until = np.random.default_rng(seed), Lanes(), {}
    for _ in range(3):
        tracks, bounds = random.integers(0, 3, 8), np.arange(0, 401, 50)
        begin = np.cumsum(random.integers(-2, 6, 400))
        end = begin + random.choice([0, 1, 7, 40, 300], 400)
        expected = []
        for track, first, last in zip(np.repeat(tracks, 50), begin, end, strict=True):
            ends = busy_until.setdefault(track, {})
            expected.append(next(lane for lane in range(len(ends) + 1) if ends.get(lane, first) <= first))
            ends[expected[-1]] = last
        assert lanes.pack(bounds, tracks, begin, end).tolist() == expected
