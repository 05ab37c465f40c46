"""Finds the compute launches in a stream's register writes, and the launch that each wave belongs to."""

from dataclasses import dataclass

import numpy as np

from gpu2perfetto.inputs.amd.sqtt.layout import bit_fields
from gpu2perfetto.inputs.amd.sqtt.numbers import ADDRESS_MASK, PROGRAM_ALIGNMENT, Register
from gpu2perfetto.model.table import Ints, Table, distinct

ANNOUNCEMENT = -1  # in place of a register: the command processor has sent a dispatch on its way
WORKGROUPS = (0x2E01, 0x2E02, 0x2E03)  # in x, y and z, as the command processor writes them
THREADS = (Register.THREADS_X, Register.THREADS_Y, Register.THREADS_Z)
USERDATA = (Register.USERDATA2, Register.USERDATA3)
PROGRAM = (Register.PROGRAM_LOW, Register.PROGRAM_HIGH, Register.RSRC1, Register.RSRC2)
REGISTERS = frozenset((*WORKGROUPS, *THREADS, *USERDATA, *PROGRAM, Register.INITIATOR))
INITIATOR = bit_fields(32, launch=0, counts_threads=5, wave32=15)
FULL_GROUP = 2**16  # the upper half of a THREADS register is for a last, partial workgroup
NO_LAUNCH = -1


@dataclass(eq=False)
class Writes(Table):
    """Register writes in stream order. `lifetimes` is the number of waves that had started by then."""

    time: Ints
    queue: Ints
    register: Ints
    value: Ints
    lifetimes: Ints


@dataclass(eq=False)
class Launches(Table):
    """The launches of a stream, by queue and then in order.

    The command processor runs ahead of the waves. `announced` is the row of the queue's writes at which it sent the
    launch, and `time` is when the launch reached the SE.
    """

    queue: Ints
    time: Ints
    announced: Ints
    lifetimes: Ints
    address: Ints
    threads: Ints
    workgroups: Ints
    rsrc1: Ints
    rsrc2: Ints
    initiator: Ints


def by_queue(writes: Writes) -> dict[int, Writes]:
    return {queue: writes.take(writes.queue == queue) for queue in distinct(writes.queue).tolist()}


def launches_in(writes: Writes) -> Launches:
    """Find the launches in the writes of one queue."""
    announced = np.flatnonzero(writes.register == ANNOUNCEMENT)
    rows = np.flatnonzero((writes.register == Register.INITIATOR) & (writes.value % 2 == 1))
    if not len(rows):
        rows = announced
    elif len(announced) != len(rows) or (announced > rows).any():
        announced = np.append(0, announced)[np.searchsorted(announced, rows)] if len(announced) else rows

    def latest(register: int, until: Ints = rows) -> Ints:
        written = np.flatnonzero(writes.register == register)
        values: Ints = np.append(0, writes.value[written])[np.searchsorted(written, until, "right")]
        return values

    threads_x, threads_y, threads_z = (latest(register) % FULL_GROUP for register in THREADS)
    groups_x, groups_y, groups_z = (latest(register, announced).astype(np.float64) for register in WORKGROUPS)
    return Launches(
        queue=writes.queue[rows],
        time=writes.time[rows],
        announced=announced,
        lifetimes=writes.lifetimes[rows],
        address=(latest(Register.PROGRAM_HIGH) * 2**32 + latest(Register.PROGRAM_LOW)) * PROGRAM_ALIGNMENT
        & ADDRESS_MASK,
        threads=threads_x * threads_y.clip(1) * threads_z.clip(1),
        workgroups=(groups_x * groups_y * groups_z).clip(max=2**53).astype(np.int64),
        rsrc1=latest(Register.RSRC1),
        rsrc2=latest(Register.RSRC2),
        initiator=latest(Register.INITIATOR),
    )


def launch_of_waves(launches: Launches, queue: Ints, address: Ints) -> Ints:
    """For each wave, in the order of their starts, the latest launch on its queue, or NO_LAUNCH.

    A wave that starts at another address than that launch gave is of a launch that was lost.
    """
    launch = np.full(len(queue), NO_LAUNCH)
    for number in distinct(launches.queue).tolist():
        rows, waves = np.flatnonzero(launches.queue == number), np.flatnonzero(queue == number)
        launch[waves] = np.append(NO_LAUNCH, rows)[np.searchsorted(launches.lifetimes[rows], waves, "right")]
    return np.where(np.append(launches.address, 0)[launch] == address, launch, NO_LAUNCH)


def same_launches(launches: Launches, ticks: Ints, reference: Launches, reference_ticks: Ints, lost_at: float) -> Ints:
    """For each launch, the row of the reference stream's that is the same dispatch, or NO_LAUNCH.

    Every SE sees every launch, so they are counted. From `lost_at`, the tick of the first packet loss, or from where
    the two streams disagree, a launch is the one of its address that is nearest in time.
    """
    same = np.full(len(launches), NO_LAUNCH)
    for queue in distinct(launches.queue).tolist():
        rows, others = np.flatnonzero(launches.queue == queue), np.flatnonzero(reference.queue == queue)
        shared = min(len(rows), len(others))
        agree = (launches.address[rows[:shared]] == reference.address[others[:shared]]) & (
            ticks[rows[:shared]] < lost_at
        )
        counted = int(np.append(agree, False).argmin())
        same[rows[:counted]], rows, others = others[:counted], rows[counted:], others[counted:]
        for address in np.intersect1d(launches.address[rows], reference.address[others]).tolist():
            wanted, candidates = rows[launches.address[rows] == address], others[reference.address[others] == address]
            halfway = (reference_ticks[candidates[1:]] + reference_ticks[candidates[:-1]]) / 2
            same[wanted] = candidates[np.searchsorted(halfway, ticks[wanted])]
    return same
