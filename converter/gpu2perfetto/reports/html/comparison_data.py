"""Gathers the figures of a comparison's page."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from gpu2perfetto.common.text import counted
from gpu2perfetto.model.comparison import Comparison, InstructionPair, KernelComparison, PairedInstruction, Side
from gpu2perfetto.reports.comparison.sentences import headline, kernel_title, region_name, step_title
from gpu2perfetto.reports.whole_gpu_text import three_digits
from gpu2perfetto.reports.wording import innermost, percent

MOST_CHANGES = 10


def comparison_data(comparison: Comparison) -> dict[str, Any]:
    return {
        "kernels": list(map(_kernel, comparison.kernels)),
        "only_in_a": comparison.only_in_a,
        "only_in_b": comparison.only_in_b,
        "problems": list(dict.fromkeys(problem.message for problem in comparison.problems)),
    }


def _kernel(kernel: KernelComparison) -> dict[str, Any]:
    loop = kernel.main_loop
    return {
        "title": kernel_title(kernel),
        "names": " against ".join(dict.fromkeys((kernel.kernel_a, kernel.kernel_b))),
        "headline": headline(kernel),
        "outcome": kernel.verdict.outcome,
        "verdict": kernel.verdict.text.removeprefix(" ".join(kernel.caveats)).strip(),  # the page sets those apart
        "caveats": kernel.caveats,
        "findings": [
            text for text in kernel.findings if text not in kernel.caveats and text not in kernel.verdict.text
        ],
        "sides": [f"A: {_side(kernel.a)}.", f"B: {_side(kernel.b)}."],
        "sweep": [asdict(step) | {"name": step_title(step)} for step in kernel.sweep],
        "bounds": [asdict(bound) for bound in kernel.bounds if bound.a or bound.b],
        "regions": [asdict(region) | {"name": region_name(region)} for region in kernel.regions],
        "reasons": [asdict(reason) for reason in loop.reasons if reason.a or reason.b] if loop else [],
        "changes": [asdict(change) for change in kernel.changes[:MOST_CHANGES]],
        "body": _pairs(loop.body) if loop else [],
        "listing": _pairs(kernel.listing),
    }


def _side(side: Side) -> str:
    parts = [f"{side.cycles:,.0f} cycles"]
    if side.microseconds and side.clock_mhz:
        parts[0] += f" ({three_digits(side.microseconds)} µs at {side.clock_mhz:,.0f} MHz)"
    if side.dispatches > 1:
        parts.append(f"the mean of {side.dispatches:,} dispatches")
    if side.busy is not None:
        parts.append(f"CUs {percent(side.busy)} busy")
    return ", ".join([*parts, counted(side.traced_waves, "traced wave")])


def _pairs(pairs: Sequence[InstructionPair]) -> list[Any]:
    return [
        (
            *map(_instruction, (pair.a, pair.b)),
            round(pair.change, 1),
            None if pair.moved_pc is None else hex(pair.moved_pc),
        )
        for pair in pairs
    ]


def _instruction(side: PairedInstruction | None) -> tuple[str, str, str, float, str | None] | None:
    if side is None:
        return None
    return hex(side.pc), side.text or "", innermost(side.source), round(side.cycles, 1), side.reason
