"""The patterns whose cycles are spent at waits: drained loads into LDS, serial reads, and dependent loads."""

from collections.abc import Iterator

import numpy as np

from gpu2perfetto.analysis.activities import Activity
from gpu2perfetto.common.text import counted
from gpu2perfetto.model.operations import Operation, is_store, loads_into_lds
from gpu2perfetto.model.table import Flags, Ints
from gpu2perfetto.reports.patterns.dataflow import Dataflow
from gpu2perfetto.reports.patterns.found import Match

LDS_READS = ("ds_read", "ds_load")
LEAST_SERIAL = 3  # successive waits
MOST_BETWEEN = 3  # instructions between a serial read and its wait
_WAITING = {Operation.VMEM: Activity.VMEM_WAIT, Operation.LDS: Activity.LDS_WAIT, Operation.SMEM: Activity.SCALAR_WAIT}


def drained_lds_loads(flow: Dataflow) -> Iterator[Match]:
    """Match the waits that the compiler puts between a copy into LDS and a read that it takes to alias the copy.

    Another wave's data needs a wait and then a barrier. Where the code has those too, a bare wait is not the author's.
    """
    awaited = flow.awaited(Operation.VMEM).items()
    waits = [wait for wait, (newest, *_) in awaited if loads_into_lds(flow.statement(newest))]
    waits = [wait for wait in waits if _is_followed_by(flow, wait, *LDS_READS)]
    if not waits:
        return
    for_memory = (wait for wait in flow.entries_named("s_waitcnt") if "vmcnt" in flow.statement(wait).modifiers)
    own = np.array([wait for wait in for_memory if _is_followed_by(flow, wait, "s_barrier")], np.intp)
    waits = [wait for wait in waits if _in_the_same_loop(flow, wait, own).any()]
    yield Match(
        waits,
        (Activity.VMEM_WAIT,),
        "Loads into LDS are drained before LDS is read",
        f"At {counted(len(waits), 'wait')}, loads that go straight into LDS must finish before a read of LDS, with no "
        "barrier between. The compiler adds such a wait where it cannot tell the buffer that is read from the one "
        "that is filled, so starting the loads earlier does not help.",
        "If the read is of another buffer, let the compiler see that: give each buffer its own __shared__ array and "
        "unroll the loop, or make both buffers and the loads' source __restrict__ parameters of one inlined function; "
        "different offsets are not enough. Or read before starting the next loads. In Triton, give local_load the "
        "asynchronous wait's token. Keep your own wait and barrier, to which some of the stall may move.",
    )


def _is_followed_by(flow: Dataflow, wait: int, *beginnings: str) -> bool:
    following = (flow.statement(entry).mnemonic for entry in range(wait + 1, len(flow.rows)))
    return next((name for name in following if not name.startswith(("s_wait", "s_nop"))), "").startswith(beginnings)


def _in_the_same_loop(flow: Dataflow, entry: int, others: Ints) -> Flags:
    """Tell which of the others are in the innermost loop around an entry, or like it outside all loops."""
    in_a_loop, pc = flow.structure.in_a_loop, flow.code.pc[flow.rows[entry]]
    if not in_a_loop[entry]:
        return np.asarray(~in_a_loop[others])
    around = (loop for loop in flow.structure.loops if any(span.pc <= pc <= span.last_pc for span in loop.body))
    body, pcs = min(around, key=lambda loop: loop.last_pc - loop.pc).body, flow.code.pc[flow.rows[others]]
    return np.asarray(np.any([(span.pc <= pcs) & (pcs <= span.last_pc) for span in body], axis=0))


def serial_reads(flow: Dataflow) -> Iterator[Match]:
    """Match runs of reads of which each is awaited before the next is issued, though it does not need the last."""
    for operation, memory in (Operation.LDS, "LDS"), (Operation.VMEM, "memory"):
        runs = [run for run in _serial_runs(flow, operation) if len(run) >= LEAST_SERIAL]
        waits = [wait for run in runs for wait in run if flow.stalls_for(wait, operation)]
        advice = (
            "Issue the reads together, into different registers, before using the first. That takes more registers. "
            "If the compiler moves them apart again, put __builtin_amdgcn_sched_barrier(0) after them."
        )
        if any(len(flow.awaited(operation)[wait]) > 1 for wait in waits):
            advice += " Stores stand between the reads: if they never overlap, say so with __restrict__."
        yield Match(
            waits,
            (_WAITING[operation],),
            f"Reads of {memory} are awaited one by one",
            f"At {counted(len(waits), 'wait')}, a single read of {memory} is awaited right after it is issued, and "
            "only then is the next one issued. So each pays the whole latency.",
            advice,
        )


def _serial_runs(flow: Dataflow, operation: Operation) -> Iterator[list[int]]:
    awaited = flow.awaited(operation)
    if len(awaited) < LEAST_SERIAL:
        return
    operations, scratch = flow.operation.tolist(), flow.executed.scratch.tolist()
    is_read = flow.is_load.copy()
    is_read[flow.entries_named(*LDS_READS)] = True
    run: list[int] = []
    for wait, (read, *others) in awaited.items():
        between = operations[read + 1 : wait] if 0 < wait - read <= MOST_BETWEEN + 1 else [operation]
        is_alone = is_read[read] and all(is_store(flow.statement(other).mnemonic) for other in others)
        is_alone = is_alone and operation not in between and Operation.MATRIX not in between
        # Spilled registers come back one by one too, and have another remedy.
        is_serial = is_alone and not any(scratch[max(read - 1, 0) : wait + 2])
        if run and not (
            is_serial
            and run[-1] < read
            and Operation.BARRIER not in operations[run[-1] : wait]
            and not flow.feeds(awaited[run[-1]][0], read)
        ):
            yield run
            run = []
        if is_serial:
            run.append(wait)
    yield run


def dependent_loads(flow: Dataflow) -> Iterator[Match]:
    """Match the waits whose newest load supplies the address of a later one."""
    newest = {
        wait: covered[0]
        for operation in (Operation.VMEM, Operation.SMEM)
        for wait, covered in flow.awaited(operation).items()
        if covered[0] < wait and flow.stalls_for(wait, operation)
    }
    activities = (Activity.VMEM_WAIT, Activity.SCALAR_WAIT)
    if not flow.is_costly(list(newest), activities):
        return
    supplying = _loads_that_supply_addresses(flow)
    waits = [wait for wait, load in newest.items() if load in supplying]
    if flow.structure.in_a_loop[waits].any():
        advice = "Fetch the index or pointer an iteration ahead, unless it comes from the previous iteration's load."
    else:
        advice = "Fetch the index or pointer first, with other work between it and its use; or pass it as an argument."
    yield Match(
        waits,
        activities,
        "A load's address comes from another load",
        f"At {counted(len(waits), 'wait')}, the awaited value goes into the address of a later load, so the two "
        "latencies add up.",
        advice,
    )


def _loads_that_supply_addresses(flow: Dataflow) -> set[int]:
    """Kernel arguments are left out. They are the scalar loads whose address derives from no load."""
    entries = np.flatnonzero(flow.is_load)
    loads = dict(zip(flow.first_step[entries].tolist(), entries.tolist(), strict=True))
    supplying, wanted = set[int](), 0
    for step in reversed(range(len(flow.uses))):
        reads, writes = flow.uses[step]
        if step in loads:
            if writes & wanted:
                supplying.add(loads[step])
            wanted = wanted & ~writes | (reads & ~writes if "_d16" in flow.steps[step].mnemonic else reads)
        elif writes & wanted:
            wanted = wanted & ~writes | reads
    loaded = 0
    for step, (reads, writes) in enumerate(flow.uses if supplying else ()):
        if step in loads and not reads & loaded and flow.operation[loads[step]] == Operation.SMEM.value:
            supplying.discard(loads[step])
        loaded = loaded | writes if step in loads or reads & loaded else loaded & ~writes
    return supplying
