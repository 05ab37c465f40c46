"""Names what a wave can be doing in a cycle, and the bound that each such activity counts towards."""

from enum import IntEnum

import numpy as np

from gpu2perfetto.model.reasons import Bound


class Activity(IntEnum):
    """What a wave does in a cycle. Six kinds of work and six of stall come first, both in the order of `Operation`."""

    MATRIX_WORK = 0
    VALU_WORK = 1
    SCALAR_WORK = 2
    LDS_WORK = 3
    VMEM_WORK = 4
    SMEM_WORK = 5
    MATRIX_STALL = 6
    VALU_STALL = 7  # also the idle time until a result is there
    SCALAR_STALL = 8  # likewise
    LDS_STALL = 9
    VMEM_STALL = 10
    SMEM_STALL = 11
    VMEM_WAIT = 12
    LDS_WAIT = 13
    SCALAR_WAIT = 14
    BARRIER = 15
    MATRIX_NOP = 16
    VALU_NOP = 17
    SCALAR_NOP = 18
    LAST_STORES = 19  # s_endpgm lasts until the wave's stores are done
    FETCH = 20  # after a taken branch, or in a long gap
    START = 21  # from the wave's launch to its first instruction
    END = 22  # s_endpgm of a wave that stored nothing


_NO_INSTRUCTION = (Activity.FETCH, Activity.START, Activity.END)
_BOUNDS = {
    Bound.MATRIX: (Activity.MATRIX_WORK, Activity.MATRIX_STALL, Activity.MATRIX_NOP),
    Bound.VALU: (Activity.VALU_WORK, Activity.VALU_STALL, Activity.VALU_NOP),
    Bound.SCALAR: (Activity.SCALAR_WORK, Activity.SCALAR_STALL, Activity.SCALAR_NOP, *_NO_INSTRUCTION),
    Bound.LDS: (Activity.LDS_WORK, Activity.LDS_STALL, Activity.LDS_WAIT),
    Bound.MEMORY: (Activity.VMEM_WORK, Activity.VMEM_STALL, Activity.VMEM_WAIT, Activity.LAST_STORES),
    Bound.SCALAR_MEMORY: (Activity.SMEM_WORK, Activity.SMEM_STALL, Activity.SCALAR_WAIT),
    Bound.BARRIER: (Activity.BARRIER,),
}
BOUND_OF = np.array([next(bound for bound in Bound if activity in _BOUNDS[bound]) for activity in Activity])
IS_WORK = np.arange(len(Activity)) < Activity.MATRIX_STALL
