"""Finds the waves that met at each barrier, and which of them came last.

The trace does not name workgroups. But a barrier releases its waves together, so those of one CU that leave barriers
within a few cycles of each other are taken to have met.
"""

from dataclasses import dataclass

import numpy as np

from gpu2perfetto.model.se_trace import Instructions, Waves
from gpu2perfetto.model.table import Ints, Table, is_among, run_lengths, run_starts

NOT_TRACED = -1
RELEASE_SPREAD = 32  # cycles between one wave's release and the next one's
LONGEST_PASSAGE = 96  # the last wave passes in fewer cycles; one that stays longer waits for yet another


@dataclass(eq=False)
class Meetings(Table):
    """The passages of waves through barriers. `first` and `last` are rows of Instructions: a signal may come first.

    `late` is the first row of the wave that came last, or NOT_TRACED.
    """

    first: Ints
    last: Ints
    late: Ints


def find_meetings(instructions: Instructions, waves: Waves, barriers: Ints, signals: Ints) -> Meetings:
    """Find the meetings in retimed records. `barriers` and `signals` are the rows of those instructions, in order."""
    if not len(barriers):
        return Meetings.empty()
    time, wave, last = instructions.time, instructions.wave, barriers
    first = last - (is_among(last - 1, signals) & (wave[last - 1] == wave[last]))
    release = time[last] + instructions.duration[last]
    cu = waves.cu[wave[last]]
    order = np.lexsort((release, cu))
    first, last, release, cu, arrival = first[order], last[order], release[order], cu[order], time[first[order]]
    apart = (cu[1:] != cu[:-1]) | (release[1:] - release[:-1] > RELEASE_SPREAD) | (arrival[1:] > release[:-1])
    apart |= wave[last[1:]] == wave[last[:-1]]
    meeting = np.concatenate([[0], apart.cumsum()])
    starts = run_starts(meeting)
    latest, opened = np.lexsort((arrival, meeting))[starts + run_lengths(starts, len(meeting)) - 1], release[starts]
    late = np.where(opened - arrival[latest] <= LONGEST_PASSAGE, first[latest], NOT_TRACED)
    return Meetings(first, last, late[meeting])
