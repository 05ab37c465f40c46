"""Draws the answer that a trace opens on: each capture's verdict, causes and cycles by code, and its documents."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gpu2perfetto.analysis.examples import Example
from gpu2perfetto.analysis.se_result import Folded
from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.code import SourceTexts
from gpu2perfetto.model.profile import Profile
from gpu2perfetto.model.reasons import Reason
from gpu2perfetto.model.se_trace import SIMDS, SLOTS
from gpu2perfetto.perfetto import colours
from gpu2perfetto.perfetto.canvas import Span
from gpu2perfetto.perfetto.labels import Address, ArgValue, Label, Verbatim
from gpu2perfetto.reports.listing import Listing
from gpu2perfetto.reports.listing_text import listing_argument, source_argument
from gpu2perfetto.reports.report_sections import sections
from gpu2perfetto.reports.wording import percent
from gpu2perfetto.tracks import schema
from gpu2perfetto.tracks.amd import flows
from gpu2perfetto.tracks.amd.findings import Finding
from gpu2perfetto.tracks.amd.icicle import bar, icicle, share_label
from gpu2perfetto.tracks.amd.labels import BOUND_COLOURS, REASON_COLOURS, REASON_TITLES
from gpu2perfetto.tracks.amd.layout import GpuLayout, Layout
from gpu2perfetto.tracks.amd.se_tracks import CaptureTracks
from gpu2perfetto.tracks.amd.series import draw_series
from gpu2perfetto.tracks.amd.ses import SeDrawer
from gpu2perfetto.tracks.documents import report_text, row_title, summary_label
from gpu2perfetto.tracks.summary_room import SummaryRoom

FIRST_CAUSES = 3  # are on screen, or only one where two GPUs are; the others take a click
REPORT_ROWS = 10
MOST_IN_FULL = 64  # captures of a trace; the others get only their verdict, first causes and advice
FIRST_CAPTURES = 4  # of each GPU: the trace opens on these if there are many, so they are always in full
MOST_ICICLE_SLICES = 1200  # about one for each pixel
_DOCUMENTS = {"report": "the report", "listing": "the listing", "lines": "the cost of each source line"}
_ELSEWHERE = "`gpu2perfetto report` and `annotate` take this trace, and give the whole report and the listing"


def summed_up_in_full(captures: Sequence[Capture]) -> set[Capture]:
    """Choose all captures if they are few, and else each GPU's first ones and the first of each further kernel."""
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
class _Marked:
    """A cause, a pattern or the typical iteration has a `label` for its row, and may have a `mark` over its example."""

    label: Label
    mark: Span | None


class Summaries:
    """Draws the summaries of one trace's captures. With many captures, only some are summed up in full."""

    def __init__(self, layout: Layout, room: SummaryRoom) -> None:
        self._layout, self._room = layout, room
        self._free_from: dict[GpuLayout, int] = {}
        self._seen: Counter[GpuLayout] = Counter()
        self._in_full: set[Capture] = set()
        self._first_spans: list[tuple[int, int]] = []

    def expect(self, captures: Sequence[Capture]) -> None:
        self._in_full = summed_up_in_full(captures)

    @property
    def in_full_to_come(self) -> int:
        return len(self._in_full)

    @property
    def first_view(self) -> tuple[int, int] | None:
        """The trace opens on this time: that of all captures, or of the first ones where they would be slivers."""
        edges = [edge for span in self._first_spans for edge in span]
        return (min(edges), max(edges)) if edges else None

    def draw(
        self,
        tracks: CaptureTracks,
        ses: dict[int, SeDrawer],
        span: tuple[int, int],
        folded: Folded,
        findings: list[Finding],
        sources: SourceTexts,
    ) -> None:
        """Draw a capture's summary, with what matters most first. `span` runs from its first wave to its last."""
        in_full, gpu, profile = folded.loaded.capture in self._in_full, tracks.gpu, folded.profile
        self._in_full.discard(folded.loaded.capture)
        self._seen[gpu] += 1
        if gpu.shown and (self._seen[gpu] <= FIRST_CAPTURES or gpu.capture_count <= 2 * FIRST_CAPTURES):
            self._first_spans.append(span)
        summary = _Summary(tracks, ses, profile, self._room, self._stretch(gpu, *span))
        marked = list(summary.marked(findings if in_full else findings[:FIRST_CAUSES]))
        first = min(len(profile.causes), 1 if gpu.letter else FIRST_CAUSES)
        rows = summary.fitting(
            [*_leading(profile, summary.scope), *(each.label for each in marked[:first]), *_first_advice(profile)]
        )
        summary.draw_missing_examples(findings)
        draw_series(ses, folded, self._room, with_registers=in_full)
        marked += summary.typical_iteration() if in_full else []
        further = summary.fitting([each.label for each in marked[first:]])
        summary.draw_rows(rows, further, sources if in_full else None)
        if in_full:
            summary.draw(schema.CAUSES, [each.mark for each in marked if each.mark and self._room.take(1, 200)])
            # Half of what is left stays for the captures to come.
            summary.draw_shares(2 * min(self._layout.capture_count - tracks.number, MOST_IN_FULL))

    def _stretch(self, gpu: GpuLayout, begin: int, end: int) -> tuple[int, int]:
        """Where dispatches overlap, a summary gives way to the one before, so that the tracks do not grow in height."""
        begin = min(max(begin, self._free_from.get(gpu, begin)), end)
        self._free_from[gpu] = max(end, self._free_from.get(gpu, end))
        return begin, end


@dataclass(eq=False)
class _Summary:
    """Draws one capture's summary, on its `stretch` of the tracks that its GPU's captures share."""

    tracks: CaptureTracks
    ses: dict[int, SeDrawer]
    profile: Profile
    room: SummaryRoom
    stretch: tuple[int, int]

    @property
    def scope(self) -> str:
        """Names say what a share is of, so that it is not taken for one of the stretch on screen."""
        return "whole range" if self.tracks.options.range else "whole dispatch"

    def draw(self, kind: schema.TrackKind, spans: list[Span]) -> None:
        if spans:
            self.tracks.canvas.labelled(self.tracks.gpu.summary(kind), spans)

    def fitting(self, labels: list[Label]) -> list[Label]:
        return [label for label in labels if self.room.take(1, len(label.name) + _characters(label))]

    def draw_missing_examples(self, findings: list[Finding]) -> None:
        for example in (finding.example for finding in findings):
            if example and self.ses[example.se].detail.lacks(example) and self.room.take(2):
                self.ses[example.se].draw_example(example)

    def marked(self, findings: list[Finding]) -> Iterator[_Marked]:
        """An arrow leads from a finding's row to its example, and on to its mark."""
        arrows: Counter[Example] = Counter()
        for finding in findings:
            name = f"{finding.rank}. {finding.title}" if finding.rank else f"Pattern: {finding.title}"
            row = f"{name}: {percent(finding.share)} of the {self.scope}'s SIMD cycles"
            colour = BOUND_COLOURS[finding.bound] if finding.bound else colours.MUSTARD
            args: dict[str, ArgValue] = {"cause": finding.text, "advice": finding.advice, "source_line": finding.source}
            args["address"] = None if finding.pc is None else Address(finding.pc)
            if (example := finding.example) is None:
                yield _Marked(summary_label(row, colour, **args), None)
                continue
            flow = flows.example_flow(self.tracks.number, example.number) + arrows[example] % flows.ARROWS_TO_EXAMPLE
            arrows[example] += 1
            seen = example.se, example.wave_slot, example.elapsed, example.duration
            yield self._with_mark(summary_label(row, colour, (flow,), **args), name, *seen)

    def typical_iteration(self) -> list[_Marked]:
        if (typical := self.profile.typical_iteration) is None:
            return []
        drawer, wave_slot = self.ses[typical.se], (typical.cu * SIMDS + typical.simd) * SLOTS + typical.slot
        begin, name = typical.cycle - drawer.tracks.shift, f"Typical iteration: {typical.cycles:,} cycles"
        flow = drawer.detail.iteration_flow(wave_slot, begin, begin + typical.cycles)
        label = summary_label(f"{name}, by the main loop's median", colours.PALE_BLUE, (flow,) if flow else ())
        return [self._with_mark(label, name, typical.se, wave_slot, typical.cycle, typical.cycles)]

    def _with_mark(self, label: Label, name: str, se: int, wave_slot: int, elapsed: int, cycles: int) -> _Marked:
        simd, slot = divmod(wave_slot, SLOTS)
        place = f"{self.tracks.gpu.cu_title(se, simd // SIMDS)} SIMD {simd % SIMDS} slot {slot}"
        label.args = {**label.args, "seen_on": place, "seen_at_cycle": elapsed, "seen_for_cycles": cycles}
        begin, end = self.ses[se].tracks.at_elapsed(np.array([elapsed, elapsed + cycles])).tolist()
        mark = summary_label(f"{name}, on {place}", label.colour, label.flows, **label.args)
        return _Marked(label, Span(begin, end, mark))

    def draw_rows(self, first: list[Label], further: list[Label], sources: SourceTexts | None) -> None:
        """Draw a row for each label, and one for the documents. A GPU that is not shown has only one on screen."""
        begin, end = self.stretch
        rows = [[(1, label)] for label in first]
        documents = [self._documents(sources)] if rows and sources is not None and begin < end else []
        on_screen = 1 if not self.tracks.gpu.shown else len(rows) + (0 if self.tracks.gpu.letter else len(documents))
        rows += [*documents, *([(1, label)] for label in further)]
        for kind, chosen in ((schema.VERDICT, rows[:on_screen]), (schema.FINDINGS, rows[on_screen:])):
            # A slice can lie only within one that is as wide, so the documents come last.
            bars = (
                bar(begin, end, row) or [Span(begin, end, row[0][1])] for row in sorted(filter(None, chosen), key=len)
            )
            self.draw(kind, [span._replace(depth=depth) for depth, spans in enumerate(bars) for span in spans])

    def _documents(self, sources: SourceTexts) -> list[tuple[int, Label]]:
        listing = Listing(self.profile, sources)
        texts = {
            "report": report_text(sections(self.profile, REPORT_ROWS)),
            "listing": listing_argument(listing),
            "lines": source_argument(listing),
        }
        shades = (colours.LAVENDER, colours.BLUE)
        return [
            (1, summary_label(f"Select to read {_DOCUMENTS[name]}", shades[number % 2], **{name: text}))
            for number, (name, text) in enumerate(texts.items())
            if text and self.room.take(1, len(text))
        ]

    def draw_shares(self, parts_of_room: int) -> None:
        """Draw the bars, and the cycles by code, which may take one of so many parts of the room that is left."""
        for kind, parts in ((schema.BOUNDS, _bounds(self.profile)), (schema.REASONS, _reasons(self.profile))):
            self._draw_shares(kind, bar(*self.stretch, parts))
        most_slices = min(self.room.slices // parts_of_room, MOST_ICICLE_SLICES)
        self._draw_shares(schema.ICICLE, icicle(self.profile, *self.stretch, most_slices))

    def _draw_shares(self, kind: schema.TrackKind, spans: list[Span]) -> None:
        if self.room.take(len(spans)):
            for span in spans:
                span.label.name = Verbatim(f"{span.label.name}  ({self.scope})")
            self.draw(kind, spans)


def _characters(label: Label) -> int:
    return sum(len(value) for value in label.args.values() if isinstance(value, str))


def _leading(profile: Profile, scope: str) -> Iterator[Label]:
    """Yield the report's first sentence, the launch and the verdict, in the report's order."""
    launch, verdict = profile.launch, profile.verdict
    for text in profile.findings:
        title = row_title(f"{scope.capitalize()}: {text}")
        if text == verdict.text:
            about = {"of_kernel": profile.kernel, "of_dispatch": profile.dispatch, "more": _ELSEWHERE}
            figures = {"bound": verdict.bound, "share": percent(verdict.share), "findings": "\n".join(profile.findings)}
            yield summary_label(title, colours.DARK_BLUE, verdict=text, **figures, **about)
        elif launch and text == launch.text:
            yield summary_label(title, colours.DARK_RED, launch=text, advice=launch.advice)
        elif text == profile.findings[0]:
            yield summary_label(title, colours.DARK_RED, finding=text)


def _first_advice(profile: Profile) -> list[Label]:
    """Label the advice on the largest loss that has any, which is the launch if the report begins with that."""
    advice = [(f"cause {rank}", cause.advice) for rank, cause in enumerate(profile.causes, 1)]
    if launch := profile.launch:
        advice.insert(0 if launch.text == profile.findings[0] else len(advice), ("the launch", launch.advice))
    subject, text = next((pair for pair in advice if pair[1]), ("", None))
    return [summary_label(row_title(f"Try, for {subject}: {text}"), colours.LIGHT_GREEN, advice=text)] if text else []


def _bounds(profile: Profile) -> list[tuple[int, Label]]:
    return [
        (row.cycles, share_label(f"{row.share:.1%}", row.bound, BOUND_COLOURS[row.bound], simd_cycles=row.cycles))
        for row in profile.bounds
    ]


def _reasons(profile: Profile) -> list[tuple[int, Label]]:
    """Give the parts of the stall. Their bar is also the key to the colours of the slots' rows."""
    parts = []
    for row in profile.reasons:
        reason, share = Reason[row.reason.upper()], percent(row.stall, profile.totals.stall)
        parts.append(
            (row.stall, share_label(share, REASON_TITLES[reason], REASON_COLOURS[reason], total_stall=row.stall))
        )
    return parts
