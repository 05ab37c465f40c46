"""Draws Intel's kernel statistics: an entry for each compilation, and what a kernel's run shows of them."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from gpu2perfetto.common.redaction import Redaction
from gpu2perfetto.model.compilations import Compilation, Usage, short_name
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.table import Ints, distinct
from gpu2perfetto.perfetto import colours
from gpu2perfetto.perfetto.canvas import ROOT
from gpu2perfetto.perfetto.labels import ArgValue, Label
from gpu2perfetto.tracks import schema
from gpu2perfetto.tracks.budget import Tier
from gpu2perfetto.tracks.sources import LAST_RANK, Drawing
from gpu2perfetto.tracks.thinning import left_out

CATEGORY = "visa"
ENTRY_NS = 1000  # an instant has no room for its label
LONGEST_NAME = 100


class Level(NamedTuple):
    """A figure of a compilation that is drawn as a counter while its kernel runs. Intel calls it `statistic`."""

    name: str
    statistic: str
    unit: str
    value: Callable[[Usage], int | None]


LEVELS = (
    Level("Registers used", "numGRFUsed", "registers", lambda usage: usage.registers),
    Level("Spill size", "GRFSpillSize", "bytes", lambda usage: usage.scratch_bytes),
)


def args_of(compilation: Compilation, redaction: Redaction) -> dict[str, ArgValue]:
    known: dict[str, ArgValue] = {
        "name": compilation.name,
        "simd": compilation.simd,
        "retry": compilation.retry,
        "kept": compilation.kept,
        "kept_by": compilation.kept_by,
        "file": redaction.file(compilation.file),
    }
    return merged_arguments(known, compilation.statistics, "statistic")


def merged_arguments(first: Mapping[str, ArgValue], second: Mapping[str, ArgValue], prefix: str) -> dict[str, ArgValue]:
    """Join two sets of arguments. A key of the second that the first has too gets the prefix."""
    return {**first, **{f"{prefix} {key}" if key in first else key: value for key, value in second.items()}}


def draw(drawing: Drawing) -> Iterator[LocatedProblem]:
    """Draw an entry for each compilation. They have a width only where nothing else in the trace has a time."""
    canvas, budget, inputs = drawing.canvas, drawing.budget, drawing.inputs
    compilations = inputs.of(Compilation)
    alone = not (inputs.captures or inputs.in_real_time)
    at_ns = drawing.start_ns or drawing.placement.start_ns or 0
    admitted = budget.admit(Tier.TOTALS, np.ones(len(compilations), np.int64))
    group = canvas.track(ROOT, "Intel compilations (no times)", LAST_RANK)
    for number in np.flatnonzero(admitted).tolist():
        compilation = compilations[number]
        label = Label(
            _summary(compilation), CATEGORY, _colour(compilation), args_of(compilation, drawing.options.redaction)
        )
        track = schema.COMPILATIONS.track(canvas, group, number, name=_title(compilation))
        canvas.labelled(track, [(at_ns, at_ns + ENTRY_NS if alone else at_ns, label)])
    yield from left_out(compilations[0].file, "compilation", int(admitted.sum()), len(compilations))


def _title(compilation: Compilation) -> str:
    width = f" SIMD{compilation.simd}" if compilation.simd else ""
    retry = f" retry {compilation.retry}" if compilation.retry else ""
    return short_name(compilation.readable_name, LONGEST_NAME) + width + retry


def _summary(compilation: Compilation) -> str:
    fate = " (discarded)" if compilation.kept is False else ""
    usage = compilation.usage
    used = "up to" if usage.registers is None else f"{usage.registers} of"
    registers = f"{used} {usage.register_budget}" if usage.register_budget else usage.registers or "?"
    parts = [f"{registers} registers", compilation.spill_note]
    return f"{_title(compilation)}{fate}: {', '.join(filter(None, parts))}"


def _colour(compilation: Compilation) -> int:
    if compilation.kept is False:
        return colours.PALE_BLUE
    return {True: colours.RED, False: colours.GREEN, None: colours.LAVENDER}[compilation.spills]


def levels(begin: Ints, end: Ints, value: Ints) -> tuple[Ints, Ints]:
    """Return the times at which a run begins or ends, and from each on the highest value of those that run, or 0."""
    times = distinct(np.r_[begin, end])
    level = np.zeros(len(times), np.int64)
    rising = np.argsort(value, kind="stable")
    firsts, stops = np.searchsorted(times, begin[rising]), np.searchsorted(times, end[rising])
    for first, stop, height in zip(firsts.tolist(), stops.tolist(), value[rising].tolist(), strict=True):
        level[first:stop] = height
    return times, level
