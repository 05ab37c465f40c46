"""The patterns whose cycles are spent at waits: drained loads into LDS, serial reads, and dependent loads."""

from collections.abc import Iterator

import numpy as np

from gpu2perfetto.analysis.activities import Activity
from gpu2perfetto.common.text import counted
from gpu2perfetto.model.operations import Operation, is_store, loads_into_lds
from gpu2perfetto.model.table import Ints
from gpu2perfetto.reports.code_tree import body_rows
from gpu2perfetto.reports.patterns.dataflow import ALL_REGISTERS, Dataflow, Match

LDS_READS = ("ds_read", "ds_load")
LEAST_SERIAL = 3  # successive waits
MOST_BETWEEN = 3  # instructions between a serial read and its wait
_WAITING = {Operation.VMEM: Activity.VMEM_WAIT, Operation.LDS: Activity.LDS_WAIT, Operation.SMEM: Activity.SCALAR_WAIT}


def drained_lds_loads(flow: Dataflow) -> Iterator[Match]:
    """Match the waits that the compiler puts between a copy into LDS and a read that it takes to alias the copy.

    Another wave's data needs a wait and then a barrier. Where the code has those too, a bare wait is not the author's.
    """
    if not flow.code.loads_into_lds.any():
        return
    awaited = flow.awaited(Operation.VMEM).items()
    waits = [wait for wait, (newest, *_) in awaited if flow.code.loads_into_lds[flow.rows[newest]]]
    waits = [wait for wait in waits if _is_followed_by(flow, wait, *LDS_READS)]
    for_memory = (wait for wait in flow.entries_named("s_waitcnt") if "vmcnt" in flow.statement(wait).modifiers)
    loops = _innermost_loops(flow)
    with_own_waits = {loops[wait] for wait in for_memory if _is_followed_by(flow, wait, "s_barrier")}
    waits = [wait for wait in waits if loops[wait] in with_own_waits]
    yield Match(
        waits,
        (Activity.VMEM_WAIT,),
        "Loads into LDS are drained before LDS is read",
        f"At {counted(len(waits), 'wait')}, loads that go straight into LDS must finish before a read of LDS, with no "
        "barrier between. The compiler adds such a wait where it cannot tell the buffer that is read from the one "
        "that is filled, so no load stays in flight past it, however it is prefetched.",
        "If the read is of another buffer, let the compiler see that: give each buffer its own __shared__ array and "
        "unroll the loop, or make both buffers and the loads' source __restrict__ parameters of one inlined function; "
        "different offsets are not enough. Or read before starting the next loads. In Triton, give local_load the "
        "asynchronous wait's token. Keep your own wait and barrier, to which some of the stall may move.",
    )


def _is_followed_by(flow: Dataflow, wait: int, *beginnings: str) -> bool:
    following = (flow.statement(entry).mnemonic for entry in range(wait + 1, len(flow.rows)))
    return next((name for name in following if not name.startswith(("s_wait", "s_nop"))), "").startswith(beginnings)


def _innermost_loops(flow: Dataflow) -> Ints:
    """Number the innermost loop that repeats around each entry. Outside all loops, the number is 0."""
    places, innermost = (flow.code.code_object[flow.rows], flow.code.pc[flow.rows]), np.zeros(len(flow.rows), np.intp)
    repeating = (loop for loop in flow.structure.loops if loop.count > loop.entries)
    for number, loop in enumerate(sorted(repeating, key=lambda loop: loop.pc - loop.last_pc), 1):
        for span in body_rows(*places, loop):
            innermost[span] = number
    return innermost


def serial_reads(flow: Dataflow) -> Iterator[Match]:
    """Match runs of reads of which each is awaited before the next is issued, though it does not need the last."""
    for operation, memory in (Operation.LDS, "LDS"), (Operation.VMEM, "memory"):
        if not (runs := [run for run in _serial_runs(flow, operation) if len(run) >= LEAST_SERIAL]):
            continue
        waits = [wait for run in runs for wait in run if flow.stalls_for(wait, operation)]
        advice = (
            "Issue the reads together, into different registers, before using the first. That takes more registers. "
            "If the compiler moves them apart again, put __builtin_amdgcn_sched_barrier(0) after them."
        )
        stores = flow.code.mnemonics.map(is_store, bool)[flow.rows] & (flow.operation == operation.value)
        if any(stores[run[0] : run[-1]].any() for run in runs):
            advice += " Stores stand between them, so this needs the two never to overlap, which __restrict__ declares."
        yield Match(
            waits,
            (_WAITING[operation],),
            f"Reads of {memory} are awaited one by one",
            f"At {counted(len(waits), 'wait')}, a single read of {memory} is awaited right after it is issued, and "
            "only then is the next one issued. So each pays the whole latency.",
            advice,
        )


def _serial_runs(flow: Dataflow, operation: Operation) -> Iterator[list[int]]:
    """Find the runs of waits for single reads that nothing forces apart."""
    awaited, run = flow.awaited(operation), list[int]()
    for wait, covered in awaited.items():
        if not _awaits_a_single_read(flow, wait, covered):
            yield run
            run = []
            continue
        if run and not (
            run[-1] < covered[0]
            and Operation.BARRIER not in flow.operations[run[-1] : wait]
            and not flow.feeds(awaited[run[-1]][0], covered[0])
        ):
            yield run
            run = []
        run.append(wait)
    yield run


def _awaits_a_single_read(flow: Dataflow, wait: int, covered: list[int]) -> bool:
    """Tell whether a wait comes right after the one read that it covers. It may cover earlier stores too."""
    read, *others = covered
    if not 0 < wait - read <= MOST_BETWEEN + 1:
        return False
    statement = flow.statement(read)
    return (
        (statement.mnemonic.startswith(LDS_READS) or (flow.is_load[read] and not loads_into_lds(statement)))
        and {flow.operations[read], Operation.MATRIX}.isdisjoint(flow.operations[read + 1 : wait])
        and all(is_store(flow.statement(other).mnemonic) for other in others)
        # Spilled registers come back one by one too, and have another remedy.
        and not flow.executed.scratch[max(read - 1, 0) : wait + 2].any()
    )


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
    uses, supplying, wanted = flow.uses.copy(), set[int](), 0
    for step in flow.first_step[flow.entries_named("v_writelane")].tolist():
        uses[step] = uses[step]._replace(reads=0)  # the lanes of one register hold unrelated spilled values
    for step in reversed(range(len(uses))):
        reads, writes = uses[step]
        if step in loads:
            if writes & wanted:
                supplying.add(loads[step])
            wanted = wanted & ~writes | (reads & ~writes if "_d16" in flow.steps[step].mnemonic else reads)
        elif writes & wanted:
            wanted = wanted & ~writes | reads
    loaded = 0
    for step, (reads, writes) in enumerate(uses if supplying else ()):
        if step in loads and not reads & loaded and flow.operation[loads[step]] == Operation.SMEM.value:
            supplying.discard(loads[step])
        if writes != ALL_REGISTERS:  # a loop is often entered by a jump, long after its pointers were loaded
            loaded = loaded | writes if step in loads or reads & loaded else loaded & ~writes
    return supplying
