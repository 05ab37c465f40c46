"""Offers long series of slices and samples to the budget in parts, so that a tight one keeps some of each."""

from collections.abc import Iterator

import numpy as np

from gpu2perfetto.common.text import counted
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.table import Flags, Ints, run_starts
from gpu2perfetto.tracks.budget import Budget, Tier

PARTS = 1024
ADVICE = "to meet the budget; --all keeps everything"


def kept_samples(budget: Budget, track: Ints) -> Flags | slice:
    """Choose among samples that are in order of track and time.

    A part is every so-manyth sample, since a gap would read as a level.
    """
    starts = run_starts(track)
    part = np.arange(len(track), dtype=np.uint32)
    part -= np.repeat(starts.astype(np.uint32), np.diff(starts, append=len(track)))
    part = (part % PARTS).astype(np.uint16)
    samples = np.bincount(part)
    admitted = budget.admit(Tier.COUNTERS, np.zeros(len(samples), np.int64), samples, weight=len(track))
    return slice(None) if admitted.all() else admitted[part]


def kept_slices(budget: Budget, begin: Ints) -> Flags | slice:
    """A part is a stretch of time, across all tracks, so that what happened together stays together."""
    part = np.empty(len(begin), np.uint16)
    part[np.argsort(begin, kind="stable")] = np.arange(len(begin)) // (len(begin) // PARTS + 1)
    admitted = budget.admit(Tier.LIFETIMES, np.bincount(part))
    return slice(None) if admitted.all() else admitted[part]


def left_out(file: str, noun: str, kept: int, total: int) -> Iterator[LocatedProblem]:
    if kept < total:
        yield LocatedProblem(
            "budget", f"left out {total - kept:,} of {counted(total, noun)} {ADVICE}", file, total - kept
        )
