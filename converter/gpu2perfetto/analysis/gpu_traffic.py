"""Sums the matrix work and the memory requests of the traced waves, in steps of a capture's time."""

import cython
import numpy as np
from cython.cimports.gpu2perfetto.compiled.types import I32s, I64Grid, I64s, U8s, i64

from gpu2perfetto.analysis.se_result import LoadedCapture
from gpu2perfetto.model.operations import Operation
from gpu2perfetto.model.se_analysis import SeAnalysis
from gpu2perfetto.model.table import Ints
from gpu2perfetto.model.unit import Window
from gpu2perfetto.model.whole_gpu import STEPS, Traffic

VMEM = cython.declare(i64, Operation.VMEM)
FLOPS = cython.declare(i64, Traffic.FLOPS)
LOADED = cython.declare(i64, Traffic.LOADED)
STORED = cython.declare(i64, Traffic.STORED)
IN_FLIGHT = cython.declare(i64, Traffic.IN_FLIGHT)
LAST_STEP = cython.declare(i64, STEPS - 1)


def step_bits_of(loaded: LoadedCapture) -> int:
    """Choose the length of a step, as a power of two, so that the steps reach from the first wave to the last."""
    shifts = loaded.alignment.shifts
    latest = max([summary.latest + shifts[summary.se] for summary in loaded.capture.summaries if summary.waves] or [0])
    return max(int(latest) // STEPS, 1).bit_length()


@cython.boundscheck(False)
def traffic_of(analysis: SeAnalysis, loaded: LoadedCapture, owned: Window) -> Ints:
    """Give a row for each kind of `Traffic`, with a column for each step from the capture's first wave.

    An instruction counts in the unit that owns it, and a load's time in flight in the unit that owns its wait. Every
    index is a position in a table that this package made, so none is checked.
    """
    result, instructions, code = np.zeros((len(Traffic), STEPS), np.int64), analysis.se_trace.instructions, loaded.code
    shift: i64 = loaded.alignment.shifts[analysis.se_trace.se]
    step_bits: i64 = step_bits_of(loaded)
    sums: I64Grid = result
    time: I64s = instructions.time
    stall: I32s = instructions.stall
    duration: I32s = instructions.duration
    row: I32s = instructions.row
    loads: I32s = analysis.waits.memory
    waits: I32s = analysis.waits.wait
    flops: I64s = code.matrix_flops
    width: I64s = code.bytes_per_lane
    operation: U8s = code.operation
    stores: U8s = code.stores.view(np.uint8)
    owned_begin: i64 = owned.begin
    owned_end: i64 = owned.end
    index: i64
    step: i64
    with cython.nogil:
        for index in range(row.shape[0]):
            if row[index] >= 0 and owned_begin <= time[index] < owned_end:
                step = step_at(time[index] + stall[index] + shift, step_bits)
                if flops[row[index]]:
                    sums[FLOPS, step] += flops[row[index]]
                elif operation[row[index]] == VMEM:
                    sums[STORED if stores[row[index]] else LOADED, step] += width[row[index]]
        for index in range(loads.shape[0]):
            load: i64 = loads[index]
            wait: i64 = waits[index]
            if operation[row[load]] == VMEM and not stores[row[load]] and owned_begin <= time[wait] < owned_end:
                begin: i64 = time[load] + stall[load] + shift
                end: i64 = time[wait] + duration[wait] + shift
                for step in range(step_at(begin, step_bits), step_at(end, step_bits) + 1):
                    cycles: i64 = min(end, (step + 1) << step_bits) - max(begin, step << step_bits)
                    sums[IN_FLIGHT, step] += max(cycles, 0) * width[row[load]]
    return result


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def step_at(cycle: i64, step_bits: i64) -> i64:
    return min(max(cycle, 0) >> step_bits, LAST_STEP)
