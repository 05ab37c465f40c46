"""What an iteration of each loop spends its cycles on, and how the kernel divides around its main loop."""

from dataclasses import dataclass

import numpy as np

from gpu2perfetto.analysis.activities import Activity
from gpu2perfetto.analysis.loops import Flow
from gpu2perfetto.analysis.operations import Operation, bytes_per_lane, is_store
from gpu2perfetto.analysis.row_counts import Count
from gpu2perfetto.model.profile import Loop, LoopBudget, Phase, Rows
from gpu2perfetto.model.reasons import BOUND_NAMES, REASON_NAMES, Reason
from gpu2perfetto.model.table import Flags, Ints
from gpu2perfetto.reports.diagnosis.ledger import Ledger, by_bound, whole_numbers

BEFORE, INSIDE, AFTER = range(3)
PHASE_NAMES = ("before", "in", "after")
LEAST_MAIN_SHARE = 0.1  # of the SIMD cycles
# An inner loop is the main one if it has this much of the outer one's cycles, or the lower share and many iterations.
DOMINANT_SHARE, LARGE_SHARE, MANY_ITERATIONS = 0.9, 0.6, 8

_KINDS = {
    "matrix": (Operation.MATRIX,),
    "valu": (Operation.VALU,),
    "lds": (Operation.LDS,),
    "vmem": (Operation.VMEM,),
    "scalar": (Operation.SCALAR,),
    "smem": (Operation.SMEM,),
    "wait": (Operation.VMEM_WAIT, Operation.LDS_WAIT, Operation.SCALAR_WAIT, Operation.ALU_WAIT),
    "barrier": (Operation.BARRIER, Operation.BARRIER_SIGNAL),
    "nop": (Operation.MATRIX_NOP, Operation.VALU_NOP, Operation.SCALAR_NOP),
    "other": (Operation.END, Operation.CONTROL, Operation.UNKNOWN_IMMEDIATE),
}


@dataclass(eq=False)
class Structure:
    """The loops, and the phases around the main one. `phase` and `in_a_loop` have a value for each ledger entry."""

    loops: Rows[Loop]
    phases: Rows[Phase]
    phase: Ints
    in_a_loop: Flags


def structure_of(ledger: Ledger, lanes: int) -> Structure:
    spreads = ledger.sums.iterations.spreads()
    if not spreads:
        return Structure((), (), np.full(len(ledger.rows), BEFORE), np.zeros(len(ledger.rows), np.bool_))
    flow, tails, cycles = _flow(ledger), ledger.sums.loop_tails, ledger.cycles.sum(axis=1)
    bodies = {head: _body(ledger, flow, head, tails[head]) for head in spreads}
    shares = {head: ledger.share(cycles[body].sum()) for head, body in bodies.items()}
    trips = {head: spread.count / max(ledger.sums.loop_entries[head], 1) for head, spread in spreads.items()}
    repeating = [head for head in spreads if trips[head] > 1]
    main = _main_loop({head: shares[head] for head in repeating}, trips, tails)
    loops = [
        Loop(
            *ledger.location(head),
            **vars(spread),
            entries=ledger.sums.loop_entries[head],
            last_pc=ledger.code.rows[tails[head]].pc,
            share=shares[head],
            main=head == main,
            budget=_budget(ledger, bodies[head], head, spread.mean, lanes),
        )
        for head, spread in spreads.items()
    ]
    phase = np.full(len(ledger.rows), BEFORE)
    if main is not None:
        phase[_within(ledger, flow.stretches([main], lowest=main))] = AFTER
        phase[bodies[main]] = INSIDE
    in_a_loop = np.any([np.zeros(len(phase), np.bool_), *(bodies[head] for head in repeating)], axis=0)
    phases = () if main is None else _phases(ledger, phase)
    return Structure(tuple(sorted(loops, key=lambda loop: -loop.cycles)), phases, phase, in_a_loop)


def _flow(ledger: Ledger) -> Flow:
    jumps, rows = list(ledger.sums.jumps.items()), ledger.rows.row[: ledger.placed]
    not_jumped_from, not_jumped_to = np.tile(ledger.hits[: ledger.placed], (2, 1))
    for source, target, count in jumps:
        not_jumped_from[ledger.entry_of[source]] -= count
        if target in ledger.entry_of:
            not_jumped_to[ledger.entry_of[target]] -= count
    runs_on = (np.diff(rows, append=0) == 1) & (not_jumped_from > 0) & (np.roll(not_jumped_to, -1) > 0)
    return Flow([jump[:2] for jump in jumps], rows[~runs_on].tolist())


def _within(ledger: Ledger, stretches: dict[int, int]) -> Flags:
    inside = np.zeros(len(ledger.rows), np.bool_)
    for first, last in stretches.items():
        inside[slice(*np.searchsorted(ledger.rows.row, [first, last + 1]))] = True
    return inside


def _body(ledger: Ledger, flow: Flow, head: int, tail: int) -> Flags:
    """The rows from the head to the tail, and the detours that the compiler moved out of line."""
    return _within(ledger, {head: tail, **flow.detours(head, tail)})


def _main_loop(shares: dict[int, float], trips: dict[int, float], tails: dict[int, int]) -> int | None:
    main = max(shares, key=shares.__getitem__, default=None)
    if main is None or shares[main] < LEAST_MAIN_SHARE:
        return None
    inner = [head for head in shares if main <= head and tails[head] <= tails[main]]
    least = {head: LARGE_SHARE if trips[head] >= MANY_ITERATIONS else DOMINANT_SHARE for head in inner}
    return min((head for head in inner if shares[head] >= least[head] * shares[main]), key=shares.__getitem__)


def _budget(ledger: Ledger, body: Flags, head: int, mean_cycles: float, lanes: int) -> LoopBudget:
    counts, operation, hits = ledger.rows.counts[body], ledger.operation[body], ledger.hits[body]
    iterations = max(int(ledger.hits[ledger.entry_of[head]]) if head in ledger.entry_of else 0, 1)
    spent = ledger.stall_by_reason[body].sum(axis=0)
    issue, idle = counts[:, Count.LATENCY] - counts[:, Count.STALL], counts[:, Count.IDLE]
    # RDNA has the time at a barrier as its issue time, or as idle time after it.
    at_barrier = np.isin(operation, _KINDS["barrier"])
    after_barrier = np.roll(at_barrier, 1)
    spent[Reason.BARRIER] += issue[at_barrier].sum() + idle[after_barrier].sum()
    cycles = {"issue": issue[~at_barrier].sum(), "idle": idle[~after_barrier].sum()}
    cycles |= dict(zip(REASON_NAMES, spent, strict=True))
    # An instruction can still issue while the next one stalls. Such cycles count as that stall.
    held = sum(cycles.values()) - cycles["issue"]
    cycles["issue"] = min(cycles["issue"], max(mean_cycles * iterations - held, 0))
    by_operation = np.bincount(operation, hits, len(Operation))
    mix = {kind: by_operation[list(operations)].sum() for kind, operations in _KINDS.items()}
    modelled = ledger.matrix[ledger.rows.row[body]]
    matrix = np.where(modelled > 0, modelled * hits, issue)[operation == Operation.MATRIX].sum()
    simd_cycles = ledger.cycles[body].sum(axis=0)
    return LoopBudget(
        _each_iteration(cycles, iterations),
        float(matrix / iterations),
        float(simd_cycles[Activity.MATRIX_WORK] / max(simd_cycles.sum(), 1)),
        _each_iteration(mix, iterations),
        *(lanes * moved / iterations for moved in _bytes_of_a_lane(ledger, body)),
    )


def _each_iteration(totals: dict[str, int], iterations: int) -> dict[str, float]:
    ranked = sorted(totals.items(), key=lambda item: -item[1])
    return {name: float(total / iterations) for name, total in ranked if total > 0}


def _bytes_of_a_lane(ledger: Ledger, body: Flags) -> tuple[int, int, int]:
    """Loaded from memory, stored to it, and moved to or from LDS."""
    loaded = stored = lds = 0
    is_lds = ledger.operation == Operation.LDS.value
    for entry in np.flatnonzero(body & (is_lds | (ledger.operation == Operation.VMEM.value))).tolist():
        moved = bytes_per_lane(ledger.name(entry)) * int(ledger.hits[entry])
        if is_lds[entry]:
            lds += moved
        elif is_store(ledger.name(entry)):
            stored += moved
        else:
            loaded += moved
    return loaded, stored, lds


def _phases(ledger: Ledger, phase: Ints) -> Rows[Phase]:
    bounds = np.array([by_bound(ledger.cycles[phase == number].sum(axis=0)) for number in range(len(PHASE_NAMES))])
    cycles = whole_numbers(bounds.sum(axis=1), ledger.total).tolist()
    return tuple(
        Phase(name, total, ledger.share(total), BOUND_NAMES[largest])
        for name, total, largest in zip(PHASE_NAMES, cycles, bounds.argmax(axis=1), strict=True)
        if total
    )
