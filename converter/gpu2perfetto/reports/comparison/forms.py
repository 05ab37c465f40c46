"""Gives a comparison as JSON or as sections: in full, or brief enough for a log or a prompt."""

from dataclasses import asdict, replace
from typing import Any

from gpu2perfetto.common.text import shortened
from gpu2perfetto.model.comparison import Comparison, KernelComparison
from gpu2perfetto.reports.comparison.sentences import fine_percent, kernel_title, sweep_of
from gpu2perfetto.reports.comparison.text import kernel_sections
from gpu2perfetto.reports.json_form import as_json
from gpu2perfetto.reports.overview import LONGEST_NAME, MOST_IN_FULL
from gpu2perfetto.reports.pages import Section


def full_json(comparison: Comparison) -> dict[str, Any]:
    return {key: as_json(getattr(comparison, key)) for key in ("kernels", "only_in_a", "only_in_b")}


def brief_json(comparison: Comparison, in_full: str) -> dict[str, Any]:
    return {
        "kernels": [_kernel_json(kernel) for kernel in comparison.kernels],
        "only_in_a": [shortened(name, LONGEST_NAME) for name in comparison.only_in_a],
        "only_in_b": [shortened(name, LONGEST_NAME) for name in comparison.only_in_b],
        "next": [in_full],
    }


def _kernel_json(kernel: KernelComparison) -> dict[str, Any]:
    return {
        "kernel_a": shortened(kernel.kernel_a, LONGEST_NAME),
        "kernel_b": shortened(kernel.kernel_b, LONGEST_NAME),
        "caveats": kernel.caveats,
        "caveat_kinds": kernel.caveat_kinds,
        "verdict": asdict(kernel.verdict),
        "findings": kernel.findings,
        "a": asdict(kernel.a),
        "b": asdict(kernel.b),
        "bounds": [asdict(row) for row in kernel.bounds],
    }


def full_sections(comparison: Comparison, top: int) -> list[Section]:
    """Lays out every kernel. Of many, each gets a row, and only those that changed most get more."""
    kernels = comparison.kernels
    hint = f"The {MOST_IN_FULL} that changed most follow in full. For another, give its --kernel."
    table = _kernel_table(comparison)
    head = [replace(table, sentences=[hint, *table.sentences])] if len(kernels) > MOST_IN_FULL else []
    in_full = [section for kernel in kernels[:MOST_IN_FULL] for section in kernel_sections(kernel, top)]
    return [*head, *in_full, _unpaired(comparison)]


def brief_sections(comparison: Comparison, in_full: str) -> list[Section]:
    """Lays out the verdicts, and ends with `in_full`, the command that shows the rest."""
    heads = [Section(kernel_title(kernel), kernel.findings, major=True) for kernel in comparison.kernels]
    deeper = Section("Next", header=["For the loop bodies, and all that changed"], rows=[[in_full]])
    return [*([_kernel_table(comparison)] if len(heads) > 1 else heads), _unpaired(comparison), deeper]


def _unpaired(comparison: Comparison) -> Section:
    alone = [
        f"Only in {letter}: {shortened(name, LONGEST_NAME)}"
        for letter, names in (("A", comparison.only_in_a), ("B", comparison.only_in_b))
        for name in names
    ]
    return Section("Kernels with no partner", alone)


def _kernel_table(comparison: Comparison) -> Section:
    kernels = comparison.kernels
    notes = [f"{kernel_title(kernel)}: {note}" for kernel in kernels for note in (*kernel.caveats, *sweep_of(kernel))]
    header = ["A", "B", "change", "noise", "B is", "kernel"]
    title = f"{len(kernels):,} kernels, in cycles, with the largest change first"
    return Section(title, notes, header, [_kernel_row(kernel) for kernel in kernels], major=True)


def _kernel_row(kernel: KernelComparison) -> list[str]:
    verdict = kernel.verdict
    return [
        f"{kernel.a.cycles:,.0f}",
        f"{kernel.b.cycles:,.0f}",
        "-" if verdict.change is None else fine_percent(verdict.change, "+"),
        "-" if verdict.noise is None else fine_percent(verdict.noise),
        verdict.outcome or "-",
        kernel_title(kernel),
    ]
