"""Draws the answer that a trace opens on: each capture's verdict, causes and cycles by code, and its documents."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.code import SourceTexts
from gpu2perfetto.model.profile import Cause, Profile
from gpu2perfetto.model.reasons import Reason
from gpu2perfetto.perfetto import colours
from gpu2perfetto.perfetto.canvas import Span
from gpu2perfetto.perfetto.labels import Address, Label
from gpu2perfetto.reports.listing import Listing
from gpu2perfetto.reports.listing_text import listing_argument, source_argument
from gpu2perfetto.reports.report_sections import sections
from gpu2perfetto.reports.wording import percent
from gpu2perfetto.tracks import schema
from gpu2perfetto.tracks.allowance import Allowance
from gpu2perfetto.tracks.amd.icicle import bar, icicle, summary_label
from gpu2perfetto.tracks.amd.labels import BOUND_COLOURS, REASON_COLOURS, REASON_TITLES
from gpu2perfetto.tracks.amd.layout import GpuLayout, Layout
from gpu2perfetto.tracks.amd.ruler import CapturePlacement
from gpu2perfetto.tracks.amd.se_tracks import CaptureTracks
from gpu2perfetto.tracks.documents import report_text

FIRST_CAUSES = 3  # are on screen; the others take a click
MOST_CAUSES = 12
CAUSE_WIDTHS = 5  # a cause's mark is as long as the capture over this, which leaves room for its name
REPORT_ROWS = 10
MOST_IN_FULL = 64  # captures of a trace; the others get only their verdict and first causes
FIRST_CAPTURES = 4  # of each GPU: the trace opens on these if there are many, so they are always in full
MOST_ICICLE_SLICES = 1200  # about one for each pixel
_DOCUMENTS = {"report": "the report", "listing": "the listing", "source": "the cost of each source line"}
_ELSEWHERE = "`gpu2perfetto report` and `annotate` take this trace, and give the whole report and the listing"


def summed_up_in_full(captures: Sequence[Capture]) -> set[Capture]:
    """All captures are if they are few; else each GPU's first ones, and the first of each further kernel."""
    by_gpu = defaultdict(list)
    for capture in captures:
        by_gpu[capture.run, capture.agent].append(capture)
    chosen: set[Capture] = set()
    for of_gpu in by_gpu.values():
        most = max(MOST_IN_FULL // len(by_gpu), 1)
        first_of_kernel = {capture.kernel: capture for capture in reversed(of_gpu)}
        wanted = {*of_gpu[: most if len(of_gpu) <= most else FIRST_CAPTURES], *first_of_kernel.values()}
        chosen.update([capture for capture in of_gpu if capture in wanted][:most])
    return chosen


@dataclass(eq=False)
class _Summary:
    """One capture's profile, and the stretch of its GPU's summary tracks that it has."""

    tracks: CaptureTracks
    profile: Profile
    begin: int
    end: int


class Summaries:
    """Draws the summaries of one trace's captures. With many captures, only some are summed up in full."""

    def __init__(self, layout: Layout, allowance: Allowance) -> None:
        self._layout, self._allowance = layout, allowance
        self._free_from: dict[GpuLayout, int] = {}
        self._seen: Counter[GpuLayout] = Counter()
        self._in_full: set[Capture] = set()
        self._first_spans: list[tuple[int, int]] = []

    def expect(self, captures: Sequence[Capture]) -> None:
        self._in_full = summed_up_in_full(captures)

    @property
    def first_view(self) -> tuple[int, int] | None:
        """The time that the trace should open on: all captures, or the first ones where they would be slivers."""
        edges = [edge for span in self._first_spans for edge in span]
        return (min(edges), max(edges)) if edges else None

    def draw(
        self,
        tracks: CaptureTracks,
        placement: CapturePlacement,
        span: tuple[int, int],
        profile: Profile,
        sources: SourceTexts,
    ) -> None:
        """`span` runs from the capture's first wave to the end of its last."""
        in_full = tracks.loaded.capture in self._in_full
        summary = _Summary(tracks, profile, *self._stretch(tracks.gpu, *span))
        self._seen[tracks.gpu] += 1
        if self._seen[tracks.gpu] <= FIRST_CAPTURES or tracks.gpu.capture_count <= 2 * FIRST_CAPTURES:
            self._first_spans += [span] if tracks.gpu.shown else []
        self._draw_verdict(summary, sources if in_full else None)
        if in_full:
            self._draw_causes(summary, placement, span)
            self._draw_shares(summary)

    def _stretch(self, gpu: GpuLayout, begin: int, end: int) -> tuple[int, int]:
        """Where dispatches overlap, a summary gives way to the one before, so that the tracks do not grow in height."""
        begin = min(max(begin, self._free_from.get(gpu, begin)), end)
        self._free_from[gpu] = max(end, self._free_from.get(gpu, end))
        return begin, end

    def _draw_verdict(self, summary: _Summary, sources: SourceTexts | None) -> None:
        """One row each for the verdict, the first causes and the documents. A GPU that is not shown has one row."""
        profile, gpu = summary.profile, summary.tracks.gpu
        rows = [_verdict_label(profile)]
        rows += [_cause_label(number, cause) for number, cause in enumerate(profile.causes[:FIRST_CAUSES], 1)]
        rows = [label for label in rows if self._allowance.take(1, 3 * len(label.name))]
        spans = [Span(summary.begin, summary.end, label, depth) for depth, label in enumerate(rows)]
        if rows and sources is not None and summary.begin < summary.end:
            documents = bar(summary.begin, summary.end, [(1, label) for label in self._documents(profile, sources)])
            spans += [span._replace(depth=len(rows)) for span in documents]
        on_top = len(spans) if gpu.shown else 1
        self._draw(summary, schema.VERDICT, spans[:on_top])
        self._draw(summary, schema.FINDINGS, [span._replace(depth=span.depth - 1) for span in spans[on_top:]])

    def _documents(self, profile: Profile, sources: SourceTexts) -> list[Label]:
        listing = Listing(profile, sources)
        texts = {
            "report": report_text(sections(profile, REPORT_ROWS)),
            "listing": listing_argument(listing),
            "source": source_argument(listing),
        }
        shades = (colours.LAVENDER, colours.BLUE)
        return [
            summary_label(f"Select to read {_DOCUMENTS[name]}", shades[number % 2], **{name: text})
            for number, (name, text) in enumerate(texts.items())
            if text and self._allowance.take(1, len(text))
        ]

    def _draw_causes(self, summary: _Summary, placement: CapturePlacement, span: tuple[int, int]) -> None:
        """A cause that is best seen on a CU that is not on screen is marked in that CU's group too."""
        marks, gpu, canvas = [], summary.tracks.gpu, summary.tracks.canvas
        for number, cause in enumerate(summary.profile.causes[:MOST_CAUSES], 1):
            if cause.se is not None and cause.cu is not None and self._allowance.take(2, 2 * len(cause.text)):
                shift = summary.tracks.loaded.alignment.shifts[cause.se]
                ts = placement.clocks[cause.se].at(cause.cycle - shift)
                end = max(min(ts + (span[1] - span[0]) // CAUSE_WIDTHS, span[1]), ts)
                place = f"{gpu.cu_title(cause.se, cause.cu)} SIMD {cause.simd}"
                marks.append(Span(ts, end, _cause_label(number, cause, place)))
                if (cause.se, cause.cu) != gpu.featured:
                    canvas.labelled(schema.CAUSES_ON_CU.track(canvas, gpu.traced_cu(cause.se, cause.cu)), marks[-1:])
        self._draw(summary, schema.CAUSES, marks[:FIRST_CAUSES])
        self._draw(summary, schema.FURTHER_CAUSES, marks[FIRST_CAUSES:])

    def _draw_shares(self, summary: _Summary) -> None:
        profile, stretch = summary.profile, (summary.begin, summary.end)
        for kind, parts in ((schema.BOUNDS, _bounds(profile)), (schema.REASONS, _reasons(profile))):
            if self._allowance.take(len(spans := bar(*stretch, parts))):
                self._draw(summary, kind, spans)
        # Half of what is left stays for the captures to come.
        captures = min(self._layout.capture_count - summary.tracks.number, MOST_IN_FULL)
        spans = icicle(profile, *stretch, min(self._allowance.slices // (2 * captures), MOST_ICICLE_SLICES))
        if self._allowance.take(len(spans)):
            self._draw(summary, schema.ICICLE, spans)

    def _draw(self, summary: _Summary, kind: schema.TrackKind, spans: list[Span]) -> None:
        if spans:
            summary.tracks.canvas.labelled(summary.tracks.gpu.summary(kind), spans)


def _verdict_label(profile: Profile) -> Label:
    verdict = profile.verdict
    return summary_label(
        verdict.text,
        colours.DARK_BLUE,
        bound=verdict.bound,
        share=percent(verdict.share),
        kernel=profile.kernel,
        dispatch=profile.dispatch,
        findings="\n".join(profile.findings),
        more=_ELSEWHERE,
    )


def _cause_label(number: int, cause: Cause, place: str | None = None) -> Label:
    """With a `place`, it is the label of the cause's mark."""
    in_full = f"{number}. {cause.title}, {percent(cause.share)} of the SIMD cycles. {cause.text}"
    return summary_label(
        f"◀ {number}. {cause.title}, on {place}" if place else in_full,
        BOUND_COLOURS[cause.bound],
        cause=cause.text,
        advice=cause.advice,
        simd_cycles=cause.cycles,
        source=cause.source,
        address=None if cause.pc is None else Address(cause.pc),
        seen_on=place,
        seen_at_cycle=cause.cycle,
    )


def _bounds(profile: Profile) -> list[tuple[int, Label]]:
    return [
        (row.cycles, summary_label(f"{row.bound}  {row.share:.1%}", BOUND_COLOURS[row.bound], simd_cycles=row.cycles))
        for row in profile.bounds
    ]


def _reasons(profile: Profile) -> list[tuple[int, Label]]:
    """This bar is also the key to the colours of the slots' rows."""
    parts = []
    for row in profile.reasons:
        reason = Reason[row.reason.upper()]
        name = f"{REASON_TITLES[reason]}  {percent(row.stall, profile.totals.stall)}"
        parts.append((row.stall, summary_label(name, REASON_COLOURS[reason], stall=row.stall)))
    return parts
