"""Pairs the instructions and loops of the two sides. Where a side ran several builds, its commonest stands for it."""

from bisect import bisect, bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import TypeAlias

import numpy as np

from gpu2perfetto.analysis.code_matching import (
    AlignedRow,
    Match,
    Placed,
    align_at_barriers,
    align_listings,
    counterparts,
    lines_in_a,
    matches_of,
    shifted,
)
from gpu2perfetto.model.assembly import mnemonic_of
from gpu2perfetto.model.comparison import InstructionPair, LoopPair, PairedInstruction, PairedLoop, ReasonChange
from gpu2perfetto.model.profile import Rows
from gpu2perfetto.reports.comparison.sides import Build, Dispatches, listed_cycles, tidy, wave_cycles

LEAST_OVERLAP = 0.4  # of two loops' instructions must match each other

_Texts: TypeAlias = Sequence[str | None]


def pair_code(a: Dispatches, b: Dispatches) -> tuple[Rows[InstructionPair], Rows[LoopPair]]:
    """Pairs all the instructions, and the loops. The main loop comes first."""
    if not a.builds or not b.builds:
        return (), ()
    build_a, build_b = a.builds[0], b.builds[0]
    rows = align_builds(build_a, build_b)
    spans = _matching_loops(build_a, build_b, matches_of(rows))
    main = next((pair for pair in spans if pair[0] and pair[0] == build_a.main_loop), None)
    main = main or next((pair for pair in spans if pair[1] and pair[1] == build_b.main_loop), None)
    loops = [_loop_pair(build_a, build_b, *pair, is_main=False) for pair in spans if pair != main]
    in_a, in_b = (span or range(0) for span in main or (None, None))
    moves = _moves(build_a, build_b, rows, (in_a, in_b) if in_a and in_b else None)
    texts = _with_identities(build_a, build_b, moves)
    if main:
        costs = _in_iteration(build_a, in_a), _in_iteration(build_b, in_b)
        detours = [list(of_side)[len(span) :] for of_side, span in zip(costs, (in_a, in_b), strict=True)]
        body = _instruction_pairs(_align_bodies(*texts, in_a, in_b) + _align_detours(*texts, *detours), moves, *costs)
        loops.insert(0, replace(_loop_pair(build_a, build_b, *main, is_main=True), body=body))
    if moves:
        rows = _align_around(*texts, in_a, in_b) if in_a and in_b else align_listings(*texts)
    return _instruction_pairs(rows, moves, _in_dispatch(a, build_a), _in_dispatch(b, build_b)), tuple(loops)


def _moves(a: Build, b: Build, rows: Sequence[AlignedRow], loops: tuple[range, range] | None) -> dict[int, int]:
    """Looks for moves before, in and after the main loop apart, so that a peeled iteration is not taken for one."""
    in_a, in_b = loops or (None, None)
    return counterparts(rows, _placed(a, a.lines, in_a), _placed(b, lines_in_a(a.lines, b.lines, rows), in_b))


def _placed(build: Build, lines: Sequence[str | None], loop: range | None) -> list[Placed]:
    edges = (loop.start, loop.stop) if loop else ()
    return [Placed(shape, lines[at], bisect(edges, at)) for at, shape in enumerate(build.shapes)]


def _with_identities(a: Build, b: Build, moves: dict[int, int]) -> tuple[_Texts, _Texts]:
    """Gives each instruction with a known counterpart a mnemonic of its own, so that it can match no other."""
    texts_a, texts_b = list(a.texts), list(b.texts)
    for at_a, at_b in moves.items():
        texts_a[at_a] = texts_b[at_b] = f"{mnemonic_of(a.texts[at_a] or '')}#{at_a}"
    return texts_a, texts_b


def align_builds(a: Build, b: Build) -> list[AlignedRow]:
    """Aligns all the code, and main loops that match by themselves, or a peeled iteration could take their partners."""
    whole = align_listings(a.texts, b.texts)
    if not (a.main_loop and b.main_loop) or len(whole) == len(a.texts) == len(b.texts):
        return whole
    if (a.main_loop, b.main_loop) not in _matching_loops(a, b, matches_of(whole)):
        return whole
    return _align_around(a.texts, b.texts, a.main_loop, b.main_loop)


def _align_around(a: _Texts, b: _Texts, in_a: range, in_b: range) -> list[AlignedRow]:
    before = align_listings(a[: in_a.start], b[: in_b.start])
    after = shifted(align_listings(a[in_a.stop :], b[in_b.stop :]), in_a.stop, in_b.stop)
    return before + _align_bodies(a, b, in_a, in_b) + after


def _align_bodies(a: _Texts, b: _Texts, in_a: range, in_b: range) -> list[AlignedRow]:
    rows = align_at_barriers(a[in_a.start : in_a.stop], b[in_b.start : in_b.stop])
    return shifted(rows, in_a.start, in_b.start)


def _align_detours(a: _Texts, b: _Texts, in_a: list[int], in_b: list[int]) -> list[AlignedRow]:
    rows = align_listings([a[at] for at in in_a], [b[at] for at in in_b])
    return [(None if at_a is None else in_a[at_a], None if at_b is None else in_b[at_b]) for at_a, at_b in rows]


def _matching_loops(a: Build, b: Build, matches: Sequence[Match]) -> list[tuple[range | None, range | None]]:
    """Pairs the loops that share the most instructions. Two main loops that are left over are a pair too."""
    partner, loops_b = dict(matches), list(b.loops)
    starts = [in_b.start for in_b in loops_b]
    overlaps: dict[tuple[range, range], float] = {}
    for in_a in a.loops:
        if partners := [partner[position] for position in in_a if position in partner]:
            longest = 2 * len(in_a) / LEAST_OVERLAP  # no longer loop can share enough with this one
            for in_b in loops_b[bisect_left(starts, partners[0] - longest) : bisect(starts, partners[-1])]:
                shared = bisect_left(partners, in_b.stop) - bisect_left(partners, in_b.start)
                overlaps[in_a, in_b] = 2 * shared / (len(in_a) + len(in_b))
    candidates = [
        pair for pair in sorted(overlaps, key=lambda pair: -overlaps[pair]) if overlaps[pair] >= LEAST_OVERLAP
    ]
    candidates += [(a.main_loop, b.main_loop)] if a.main_loop and b.main_loop else []
    pairs: dict[range, range] = {}
    left = dict.fromkeys(loops_b)
    for in_a, in_b in candidates:
        if in_a not in pairs and in_b in left:
            pairs[in_a] = in_b
            del left[in_b]
    return [*((in_a, pairs.get(in_a)) for in_a in a.loops), *((None, in_b) for in_b in left)]


def _loop_pair(a: Build, b: Build, in_a: range | None, in_b: range | None, is_main: bool) -> LoopPair:
    loop_a, loop_b = _paired_loop(a, in_a), _paired_loop(b, in_b)
    if not (in_a and in_b and loop_a and loop_b and loop_a.cycles):
        return LoopPair(is_main, loop_a, loop_b, None, (), ())
    budget_a, budget_b = _budget(a, in_a), _budget(b, in_b)
    reasons = [
        ReasonChange(reason, budget_a[reason], budget_b[reason], tidy(budget_b[reason] - budget_a[reason]))
        for reason in {**budget_a, **budget_b}
        if budget_a[reason] or budget_b[reason]
    ]
    reasons.sort(key=lambda row: (-abs(row.change), -row.a))
    return LoopPair(is_main, loop_a, loop_b, (loop_b.cycles - loop_a.cycles) / loop_a.cycles, tuple(reasons), ())


def _paired_loop(build: Build, span: range | None) -> PairedLoop | None:
    if not span:
        return None
    loops = [run.loop for run in build.loops[span]]
    return PairedLoop(
        code_object=loops[0].code_object,
        pc=loops[0].pc,
        last_pc=loops[0].last_pc,
        source=loops[0].source,
        cycles=tidy(fmean(loop.mean for loop in loops)),
        iterations=tidy(fmean(loop.count / max(loop.entries, 1) for loop in loops)),
        instructions=tidy(fmean(sum(loop.budget.mix.values()) for loop in loops)),
    )


def _budget(build: Build, span: range) -> defaultdict[str, float]:
    budgets = [run.loop.budget.cycles for run in build.loops[span]]
    reasons = dict.fromkeys(reason for budget in budgets for reason in budget)
    return defaultdict(int, {reason: tidy(fmean(budget.get(reason, 0) for budget in budgets)) for reason in reasons})


def _in_dispatch(side: Dispatches, build: Build) -> dict[int, PairedInstruction]:
    scale = side.cycles / sum(profile.cycles for profile in build.profiles)
    cycles = np.zeros(len(build.code))
    for profile in build.profiles:
        cycles += listed_cycles(profile) * (profile.cycles * scale / wave_cycles(profile.totals))
    return _paired_instructions(build, list(range(len(cycles))), cycles.tolist())


def _in_iteration(build: Build, span: range) -> dict[int, PairedInstruction]:
    """Gives the cycles of each instruction of a loop's body in one iteration. Those of its detours come last."""
    if not span:
        return {}
    runs = build.loops[span]
    body = [*span, *sorted({position for run in runs for position in run.detours}.difference(span))]
    cycles = np.mean([listed_cycles(run.profile)[body] / run.loop.count for run in runs], axis=0)
    return _paired_instructions(build, body, cycles.tolist())


def _paired_instructions(build: Build, positions: list[int], cycles: list[float]) -> dict[int, PairedInstruction]:
    names = "code_object", "pc", "text", "source", "stall", "reason"
    rows = zip(positions, cycles, *(build.code.column(name)[positions].tolist() for name in names), strict=True)
    return {
        position: PairedInstruction(code_object, pc, text, source, tidy(own), reason if stall else None)
        for position, own, code_object, pc, text, source, stall, reason in rows
    }


def _instruction_pairs(
    rows: Sequence[AlignedRow], moves: dict[int, int], a: dict[int, PairedInstruction], b: dict[int, PairedInstruction]
) -> Rows[InstructionPair]:
    moves = {at_a: at_b for at_a, at_b in moves.items() if at_a in a and at_b in b}
    origins = {at_b: at_a for at_a, at_b in moves.items()}
    pairs = []
    for at_a, at_b in rows:
        in_a, in_b = None if at_a is None else a[at_a], None if at_b is None else b[at_b]
        moved = None
        if at_b is None and at_a in moves:
            moved = b[moves[at_a]].pc
        elif at_a is None and at_b in origins:
            moved = a[origins[at_b]].pc
        change = tidy((in_b.cycles if in_b else 0) - (in_a.cycles if in_a else 0))
        pairs.append(InstructionPair(in_a, in_b, change, moved))
    return tuple(pairs)
