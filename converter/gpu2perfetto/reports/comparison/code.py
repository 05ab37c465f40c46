"""Pairs the instructions and loops of the two sides. Where a side ran several builds, its commonest stands for it."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from gpu2perfetto.analysis.code_matching import AlignedRow, Match, align, align_at_barriers, matches_of, shifted
from gpu2perfetto.model.comparison import InstructionPair, LoopPair, PairedInstruction, PairedLoop, ReasonChange
from gpu2perfetto.model.profile import Rows
from gpu2perfetto.reports.comparison.sides import Build, Dispatches, share_of_waves, tidy, wave_cycles

LEAST_OVERLAP = 0.4  # of two loops' instructions must match each other


def pair_code(a: Dispatches, b: Dispatches) -> tuple[Rows[InstructionPair], Rows[LoopPair]]:
    """All the instructions, and the loops with the main one first."""
    if not a.builds or not b.builds:
        return (), ()
    build_a, build_b = a.builds[0], b.builds[0]
    rows = align_builds(build_a, build_b)
    spans = _matching_loops(build_a, build_b, matches_of(rows))
    main = next((pair for pair in spans if pair[0] and pair[0] == build_a.main_loop), None)
    main = main or next((pair for pair in spans if pair[1] and pair[1] == build_b.main_loop), None)
    loops = [_loop_pair(build_a, build_b, *pair, is_main=pair == main) for pair in spans]
    listing = _instruction_pairs(rows, _in_dispatch(a, build_a), _in_dispatch(b, build_b))
    return listing, tuple(sorted(loops, key=lambda loop: not loop.main))


def align_builds(a: Build, b: Build) -> list[AlignedRow]:
    """Main loops that match are aligned by themselves, or a peeled iteration could take their partners."""
    whole = align(a.texts, b.texts)
    if not (a.main_loop and b.main_loop) or len(whole) == len(a.texts) == len(b.texts):
        return whole
    if (a.main_loop, b.main_loop) not in _matching_loops(a, b, matches_of(whole)):
        return whole
    in_a, in_b = a.main_loop, b.main_loop
    before = align(a.texts[: in_a.start], b.texts[: in_b.start])
    after = shifted(align(a.texts[in_a.stop :], b.texts[in_b.stop :]), in_a.stop, in_b.stop)
    return before + _align_bodies(a, b, in_a, in_b) + after


def _align_bodies(a: Build, b: Build, in_a: range, in_b: range) -> list[AlignedRow]:
    rows = align_at_barriers(a.texts[in_a.start : in_a.stop], b.texts[in_b.start : in_b.stop])
    return shifted(rows, in_a.start, in_b.start)


def _matching_loops(a: Build, b: Build, matches: Sequence[Match]) -> list[tuple[range | None, range | None]]:
    """The loops that share the most instructions are pairs. Two main loops that are left over are a pair too."""
    partner = dict(matches)
    overlaps: dict[tuple[range, range], float] = {}
    for in_a in a.loops:
        partners = [partner[position] for position in in_a if position in partner]
        for in_b in b.loops if partners else ():
            if in_b.start <= partners[-1] and partners[0] < in_b.stop:
                overlaps[in_a, in_b] = 2 * sum(position in in_b for position in partners) / (len(in_a) + len(in_b))
    candidates = [
        pair for pair in sorted(overlaps, key=lambda pair: -overlaps[pair]) if overlaps[pair] >= LEAST_OVERLAP
    ]
    candidates += [(a.main_loop, b.main_loop)] if a.main_loop and b.main_loop else []
    pairs: dict[range, range] = {}
    for in_a, in_b in candidates:
        if in_a not in pairs and in_b not in pairs.values():
            pairs[in_a] = in_b
    new = [(None, in_b) for in_b in b.loops if in_b not in pairs.values()]
    return [*((in_a, pairs.get(in_a)) for in_a in a.loops), *new]


def _loop_pair(a: Build, b: Build, in_a: range | None, in_b: range | None, is_main: bool) -> LoopPair:
    loop_a, loop_b = _paired_loop(a, in_a), _paired_loop(b, in_b)
    body: Rows[InstructionPair] = ()
    if is_main:
        rows = _align_bodies(a, b, in_a or range(0), in_b or range(0))
        body = _instruction_pairs(rows, _in_iteration(a, in_a), _in_iteration(b, in_b))
    if not (in_a and in_b and loop_a and loop_b and loop_a.cycles):
        return LoopPair(is_main, loop_a, loop_b, None, (), body)
    budget_a, budget_b = _budget(a, in_a), _budget(b, in_b)
    reasons = [
        ReasonChange(reason, budget_a[reason], budget_b[reason], tidy(budget_b[reason] - budget_a[reason]))
        for reason in {**budget_a, **budget_b}
        if budget_a[reason] or budget_b[reason]
    ]
    reasons.sort(key=lambda row: (-abs(row.change), -row.a))
    return LoopPair(is_main, loop_a, loop_b, (loop_b.cycles - loop_a.cycles) / loop_a.cycles, tuple(reasons), body)


def _paired_loop(build: Build, span: range | None) -> PairedLoop | None:
    if not span:
        return None
    head, loops = build.code[span[0]], [loop for _, loop in build.loops[span]]
    return PairedLoop(
        code_object=head.code_object,
        pc=head.pc,
        last_pc=build.code[span[-1]].pc,
        source=loops[0].source,
        cycles=tidy(fmean(loop.mean for loop in loops)),
        iterations=tidy(fmean(loop.count / max(loop.entries, 1) for loop in loops)),
        instructions=tidy(fmean(sum(loop.budget.mix.values()) for loop in loops)),
    )


def _budget(build: Build, span: range) -> defaultdict[str, float]:
    budgets = [loop.budget.cycles for _, loop in build.loops[span]]
    reasons = dict.fromkeys(reason for budget in budgets for reason in budget)
    return defaultdict(int, {reason: tidy(fmean(budget.get(reason, 0) for budget in budgets)) for reason in reasons})


def _in_dispatch(side: Dispatches, build: Build) -> dict[int, PairedInstruction]:
    cycles = side.divided(
        lambda profile: enumerate(share_of_waves(profile, wave_cycles(row)) for row in profile.listing), build.profiles
    )
    return {position: _paired_instruction(build, position, cycles[position]) for position in range(len(build.code))}


def _in_iteration(build: Build, span: range | None) -> dict[int, PairedInstruction]:
    if not span:
        return {}
    runs = [(profile.listing, loop.count) for profile, loop in build.loops[span]]
    return {
        position: _paired_instruction(build, position, fmean(wave_cycles(code[position]) / n for code, n in runs))
        for position in span
    }


def _paired_instruction(build: Build, position: int, cycles: float) -> PairedInstruction:
    row = build.code[position]
    reason = row.reason if row.stall else None
    return PairedInstruction(row.code_object, row.pc, row.text, row.source, tidy(cycles), reason)


def _instruction_pairs(
    rows: Sequence[AlignedRow], a: dict[int, PairedInstruction], b: dict[int, PairedInstruction]
) -> Rows[InstructionPair]:
    pairs = [(None if at_a is None else a[at_a], None if at_b is None else b[at_b]) for at_a, at_b in rows]
    return tuple(
        InstructionPair(in_a, in_b, tidy((in_b.cycles if in_b else 0) - (in_a.cycles if in_a else 0)))
        for in_a, in_b in pairs
    )
