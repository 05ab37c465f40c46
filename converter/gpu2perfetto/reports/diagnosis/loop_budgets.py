"""Works out what an iteration of each loop spends its cycles on, and how the kernel divides around its main loop."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpu2perfetto.analysis.activities import Activity
from gpu2perfetto.analysis.loops import Flow
from gpu2perfetto.analysis.row_counts import Count
from gpu2perfetto.model.operations import Operation
from gpu2perfetto.model.profile import Loop, LoopBudget, PcRange, Phase, Rows
from gpu2perfetto.model.reasons import BOUND_NAMES, REASON_NAMES, Reason
from gpu2perfetto.model.table import Flags, Ints, ranges
from gpu2perfetto.reports.diagnosis.executed import ExecutedCode, by_bound, whole_numbers
from gpu2perfetto.reports.diagnosis.matrix_ceiling import matrix_ceiling

NO_LOOP = -1
BEFORE, INSIDE, AFTER = range(3)
PHASE_NAMES = ("before", "in", "after")
LEAST_MAIN_SHARE = 0.1  # of the SIMD cycles
# An inner loop is the main one if it has this much of the outer one's cycles, or the lower share and many iterations.
DOMINANT_SHARE, LARGE_SHARE, MANY_ITERATIONS = 0.9, 0.6, 8
ROUNDING = 0.005  # by which a loop may pass its matrix ceiling, since its last instructions end after it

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
    """The loops, and the phases around the main one.

    `phase` and `nest` have a value for each entry. `nest` numbers the outermost repeating loop around it, if any.
    """

    loops: Rows[Loop]
    phases: Rows[Phase]
    phase: Ints
    nest: Ints

    @cached_property
    def in_a_loop(self) -> Flags:
        flags: Flags = self.nest != NO_LOOP
        return flags


def structure_of(executed: ExecutedCode, lanes: int) -> Structure:
    spreads = executed.sums.iterations.spreads()
    if not spreads:
        return Structure((), (), np.full(len(executed.rows), BEFORE), np.full(len(executed.rows), NO_LOOP))
    flow, tails = _flow(executed), executed.sums.loop_tails
    detours = {head: flow.detours(head, tails[head]) for head in spreads}
    bodies = {head: _within(executed, [(head, tails[head]), *detours[head]]) for head in spreads}
    pc = executed.code.pc.item
    shares = {head: executed.share(executed.by_entry[body].sum()) for head, body in bodies.items()}
    trips = {head: spread.count / max(executed.sums.loop_entries[head], 1) for head, spread in spreads.items()}
    repeating = [head for head in spreads if trips[head] > 1]
    main = _main_loop({head: shares[head] for head in repeating}, trips, tails)
    loops = [
        Loop(
            *executed.location(head),
            **vars(spread),
            entries=executed.sums.loop_entries[head],
            last_pc=pc(tails[head]),
            share=shares[head],
            main=head == main,
            budget=_budget(executed, bodies[head], head, spread.mean, lanes),
            detours=tuple(PcRange(pc(first), pc(last)) for first, last in detours[head]),
        )
        for head, spread in spreads.items()
    ]
    phase = np.full(len(executed.rows), BEFORE)
    if main is not None:
        phase[_within(executed, flow.from_head(main))] = AFTER
        phase[bodies[main]] = INSIDE
    nest = np.full(len(phase), NO_LOOP)
    for number, head in enumerate(sorted(repeating, reverse=True)):
        nest[bodies[head]] = number
    phases = () if main is None else _phases(executed, phase)
    return Structure(tuple(sorted(loops, key=lambda loop: -loop.cycles)), phases, phase, nest)


def _flow(executed: ExecutedCode) -> Flow:
    source, target, count = executed.sums.jumps.columns()
    rows, hits = executed.rows.row[: executed.placed], executed.hits[: executed.placed]
    jumped_from, jumped_to = (np.bincount(end, count, len(executed.code))[rows] for end in (source, target))
    stops = (rows[1:] != rows[:-1] + 1) | (jumped_from >= hits)[:-1] | (jumped_to >= hits)[1:]
    jumps = zip(source.tolist(), target.tolist(), strict=True)
    return Flow(jumps, rows[:-1][stops].tolist() + rows[-1:].tolist(), executed.sums.loop_tails)


def _within(executed: ExecutedCode, spans: list[tuple[int, int]]) -> Ints:
    """Find the entries from the first to the last row of each span."""
    first, last = np.array(spans, np.intp).reshape(-1, 2).T
    first = executed.entries(first)
    return ranges(first, executed.entries(last + 1) - first)


def _main_loop(shares: dict[int, float], trips: dict[int, float], tails: dict[int, int]) -> int | None:
    main = max(shares, key=shares.__getitem__, default=None)
    if main is None or shares[main] < LEAST_MAIN_SHARE:
        return None
    inner = [head for head in shares if main <= head and tails[head] <= tails[main]]
    least = {head: LARGE_SHARE if trips[head] >= MANY_ITERATIONS else DOMINANT_SHARE for head in inner}
    return min((head for head in inner if shares[head] >= least[head] * shares[main]), key=shares.__getitem__)


def _budget(executed: ExecutedCode, body: Ints, head: int, mean_cycles: float, lanes: int) -> LoopBudget:
    counts, operation, hits = executed.counts[body], executed.operation[body], executed.hits[body]
    iterations = 1 if (entry := executed.entry_of(head)) is None else max(int(executed.hits[entry]), 1)
    spent = counts[:, len(Count) :].sum(axis=0)
    issue, idle = counts[:, Count.LATENCY] - counts[:, Count.STALL], counts[:, Count.IDLE]
    # RDNA has the time at a barrier as its issue time, or as idle time after it.
    at_barrier = (operation == Operation.BARRIER.value) | (operation == Operation.BARRIER_SIGNAL.value)
    after_barrier = np.roll(at_barrier, 1)
    spent[Reason.BARRIER] += issue[at_barrier].sum() + idle[after_barrier].sum()
    cycles = {"issue": issue[~at_barrier].sum(), "idle": idle[~after_barrier].sum()}
    cycles |= dict(zip(REASON_NAMES, spent, strict=True))
    # An instruction can still issue while the next one stalls. Such cycles count as that stall.
    held = sum(cycles.values()) - cycles["issue"]
    cycles["issue"] = min(cycles["issue"], max(mean_cycles * iterations - held, 0))
    by_operation = np.bincount(operation, hits, len(Operation)).tolist()
    mix = {kind: sum(by_operation[each] for each in operations) for kind, operations in _KINDS.items()}
    simd_cycles, matrix = executed.cycles[body].sum(axis=0), executed.matrix_cycles[body].sum()
    ceiling = matrix_ceiling(executed, body) if matrix else None
    loaded, stored, lds = (lanes * moved / iterations for moved in _bytes_of_a_lane(executed, body))
    return LoopBudget(
        _each_iteration(cycles, iterations),
        float(matrix / iterations),
        float(simd_cycles[Activity.MATRIX_WORK] / max(simd_cycles.sum(), 1)),
        _each_iteration(mix, iterations),
        loaded,
        stored,
        lds,
        ceiling.share if ceiling and ceiling.reached <= ceiling.share + ROUNDING else None,
    )


def _each_iteration(totals: dict[str, int], iterations: int) -> dict[str, float]:
    ranked = sorted(totals.items(), key=lambda item: -item[1])
    return {name: float(total / iterations) for name, total in ranked if total > 0}


def _bytes_of_a_lane(executed: ExecutedCode, body: Ints) -> tuple[int, int, int]:
    """Count the bytes that a lane loads from memory, stores to it, and moves to or from LDS."""
    moved = executed.code.bytes_per_lane[executed.code_row[body]] * executed.hits[body]
    stored, lds = int(moved @ executed.stores[body]), int(moved @ (executed.operation[body] == Operation.LDS.value))
    return int(moved.sum()) - stored - lds, stored, lds


def _phases(executed: ExecutedCode, phase: Ints) -> Rows[Phase]:
    bounds = np.array([by_bound(executed.cycles[phase == number].sum(axis=0)) for number in range(len(PHASE_NAMES))])
    cycles = whole_numbers(bounds.sum(axis=1), executed.total).tolist()
    return tuple(
        Phase(name, total, executed.share(total), BOUND_NAMES[largest])
        for name, total, largest in zip(PHASE_NAMES, cycles, bounds.argmax(axis=1), strict=True)
        if total
    )
