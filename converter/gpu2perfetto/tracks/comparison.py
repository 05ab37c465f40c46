"""Draws a comparison's answer as the first row of its trace, and stores the rows of the `changes` query."""

from gpu2perfetto.model.comparison import FASTER, SLOWER, Comparison, KernelComparison
from gpu2perfetto.perfetto import colours
from gpu2perfetto.perfetto.canvas import Span
from gpu2perfetto.perfetto.labels import Label
from gpu2perfetto.reports.comparison.figures import changed_places
from gpu2perfetto.reports.comparison.forms import full_sections
from gpu2perfetto.reports.comparison.sentences import headline, kernel_title
from gpu2perfetto.tracks import schema
from gpu2perfetto.tracks.amd.layout import Layout
from gpu2perfetto.tracks.amd.totals import totals_label
from gpu2perfetto.tracks.documents import report_text, row_title, summary_label
from gpu2perfetto.tracks.summary_room import SummaryRoom

KERNELS_ON_SCREEN = 3  # those that changed most
REPORT_ROWS = 10
MOST_CHANGES = 50
_COLOURS: dict[str | None, int] = {FASTER: colours.DARK_GREEN, SLOWER: colours.RED}


class ComparisonRows:
    """Holds what a trace says of a comparison. It is made before the captures are drawn, to have its room first."""

    def __init__(self, comparison: Comparison, room: SummaryRoom) -> None:
        self._changes = changed_places(comparison)[:MOST_CHANGES]
        kernels = comparison.kernels
        self._labels = [_verdict(kernel, named=len(kernels) > 1) for kernel in kernels[:KERNELS_ON_SCREEN]]
        self._labels = self._labels or [summary_label("No verdict: A and B have no kernel in common", colours.OLIVE)]
        text = report_text(full_sections(comparison, REPORT_ROWS))
        if room.take(1, len(text)):
            reasons = [each for kernel in kernels[:1] for each in kernel.findings if each not in kernel.verdict.text]
            title = row_title(" ".join(["Select to read the comparison.", *reasons[:1]]))
            self._labels.append(summary_label(title, colours.LAVENDER, comparison=text))

    def draw(self, layout: Layout, begin: int, end: int) -> None:
        canvas, track = layout.canvas, layout.top_level(schema.COMPARISON)
        canvas.labelled(track, [Span(begin, end, label, depth) for depth, label in enumerate(self._labels)])
        changes = totals_label(0, "tables", {"changes": self._changes})
        canvas.labelled(schema.TOTALS.track(canvas, track), [Span(begin, begin, changes)])


def _verdict(kernel: KernelComparison, named: bool) -> Label:
    """Label one kernel's verdict. It gives both sides' cycles, since the CU on screen may end later on the faster."""
    cycles = f"A takes {kernel.a.cycles:,.0f} and B {kernel.b.cycles:,.0f}, over all the CUs of the traced SEs"
    parts = [
        headline(kernel),
        cycles if kernel.verdict.change is not None else "",
        kernel_title(kernel) if named else "",
    ]
    title = row_title(". ".join(filter(None, parts)))
    colour = _COLOURS.get(kernel.verdict.outcome, colours.OLIVE)
    return summary_label(title, colour, verdict=kernel.verdict.text, findings="\n".join(kernel.findings))
