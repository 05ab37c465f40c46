"""The figures of a comparison's page."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from gpu2perfetto.model.comparison import Comparison, InstructionPair, KernelComparison, LoopPair, PairedInstruction
from gpu2perfetto.reports.wording import innermost

MOST_CHANGES = 10


def comparison_data(comparison: Comparison) -> dict[str, Any]:
    return {
        "kernels": list(map(_kernel, comparison.kernels)),
        "only_in_a": comparison.only_in_a,
        "only_in_b": comparison.only_in_b,
        "problems": list(dict.fromkeys(problem.message for problem in comparison.problems)),
    }


def _kernel(kernel: KernelComparison) -> dict[str, Any]:
    same_name = kernel.kernel_a == kernel.kernel_b
    return {
        "title": kernel.kernel_a if same_name else f"{kernel.kernel_a} against {kernel.kernel_b}",
        "verdict": kernel.verdict.text.removeprefix(" ".join(kernel.caveats)).strip(),  # the page sets those apart
        "caveats": kernel.caveats,
        "findings": [
            text for text in kernel.findings if text not in kernel.caveats and text not in kernel.verdict.text
        ],
        "a": asdict(kernel.a),
        "b": asdict(kernel.b),
        "bounds": [asdict(bound) for bound in kernel.bounds if bound.a or bound.b],
        "main_loop": _main_loop(kernel.main_loop) if kernel.main_loop else None,
        "changes": [asdict(change) for change in kernel.changes[:MOST_CHANGES]],
        "listing": _pairs(kernel.listing),
    }


def _main_loop(loop: LoopPair) -> dict[str, Any]:
    return {
        "a": loop.a and {"cycles": loop.a.cycles, "iterations": loop.a.iterations},
        "b": loop.b and {"cycles": loop.b.cycles, "iterations": loop.b.iterations},
        "reasons": [asdict(reason) for reason in loop.reasons if reason.a or reason.b],
        "body": _pairs(loop.body),
    }


def _pairs(pairs: Sequence[InstructionPair]) -> list[Any]:
    return [(_instruction(pair.a), _instruction(pair.b), round(pair.change, 1)) for pair in pairs]


def _instruction(side: PairedInstruction | None) -> tuple[str, str, str, float, str | None] | None:
    if side is None:
        return None
    return f"{side.pc:x}", side.text or "", innermost(side.source), round(side.cycles, 1), side.reason
