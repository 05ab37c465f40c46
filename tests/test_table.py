"""The short cuts for columns give what NumPy's own functions do."""

import numpy as np
import pytest

from gpu2perfetto.model.table import LONG_RUN, counts_of, is_among, numbered, picker, run_lengths, run_starts

VALUES = np.random.default_rng(1).integers(-5, 30, 200)


@pytest.mark.parametrize("run", [1, 3 * LONG_RUN])
@pytest.mark.parametrize("pattern", [[0], [1], [0, 1], [1, 0], [1, 0, 1], [0, 1, 0, 1, 0]])
def test_flags_pick_a_copy_of_their_rows(pattern, run):
    flags = np.array(pattern, np.bool_).repeat(run)
    column = np.arange(2 * len(flags), dtype=np.int32).reshape(-1, 2)
    picked = picker(flags)(column)
    assert np.array_equal(picked, column[flags]) and picked.dtype == np.int32 and not np.shares_memory(picked, column)


@pytest.mark.parametrize("values", [VALUES, VALUES[:1], VALUES[:0]])
def test_numbers_counts_and_members(values):
    kinds, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    assert all(map(np.array_equal, numbered(values), (kinds, position)))
    assert np.array_equal(run_lengths(run_starts(np.sort(values)), len(values)), counts)
    assert np.array_equal(counts_of(np.sort(position), len(kinds)), counts)
    assert np.array_equal(is_among(np.arange(-9, 40), kinds), np.isin(np.arange(-9, 40), kinds))
