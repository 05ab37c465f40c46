"""Has copies of the process analyse a trace's small captures, while this one draws them.

A small capture is mostly Python's time, so threads would only take turns at it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TypeAlias

from gpu2perfetto.analysis.clocks import Alignment
from gpu2perfetto.analysis.profile_sums import ProfileSums
from gpu2perfetto.analysis.se_result import LoadedCapture, SeResult
from gpu2perfetto.forks import forked
from gpu2perfetto.model.capture import Capture
from gpu2perfetto.options import Options
from gpu2perfetto.pipeline.analysis_run import AnalysisRun
from gpu2perfetto.pipeline.profiles import sum_up
from gpu2perfetto.reports.profile import profile_of
from gpu2perfetto.tracks.amd.accounts import Account
from gpu2perfetto.tracks.amd.summary import summed_up_in_full
from gpu2perfetto.workers import Workers

MOST_RECORDS = 60_000  # instructions, waves and words of a capture that counts as small
MOST_COPIES = 6  # more would only wait for the drawing
GROUP = 8  # captures that a copy takes at a time

_Analysed: TypeAlias = tuple[list[SeResult], Account]


class SmallCaptures:
    """The captures that copies analyse. An account is put into `accounts` when its capture's units are taken.

    None is chosen under --redact or --with-source, which note what they meet as they go.
    """

    def __init__(self, captures: list[Capture], options: Options) -> None:
        in_full, possible = summed_up_in_full(captures), not (options.redaction.active or options.with_source)
        self.captures = [capture for capture in captures if possible and capture not in in_full and _is_small(capture)]
        self.accounts: dict[Capture, Account] = {}
        self._options = options

    @contextmanager
    def analysed(self, alignments: dict[Capture, Alignment]) -> Iterator[Iterator[list[SeResult]]]:
        """The units of each capture, in order. They have no sums."""
        groups = [self.captures[first : first + GROUP] for first in range(0, len(self.captures), GROUP)]
        copies = min(self._options.jobs, MOST_COPIES, len(groups))
        with forked(partial(_analyse, alignments=alignments, options=self._options), groups, copies) as results:
            yield map(self._units, self.captures, chain.from_iterable(results))

    def _units(self, capture: Capture, result: _Analysed) -> list[SeResult]:
        units, self.accounts[capture] = result
        return units


def _is_small(capture: Capture) -> bool:
    return capture.recording is None and sum(summary.records for summary in capture.summaries) <= MOST_RECORDS


def _analyse(captures: list[Capture], alignments: dict[Capture, Alignment], options: Options) -> list[_Analysed]:
    """Each step is taken for all captures before the next. Its code then stays in the caches, which saves a fifth."""
    workers, no_sums = Workers(1), ProfileSums()
    analysed = [_units_of({capture: alignments[capture]}, options, workers) for capture in captures]
    profiles = [profile_of(loaded, *sum_up(loaded, iter(units)), options) for loaded, units in analysed]
    accounts = [Account.of(capture, profile, {}).brief() for capture, profile in zip(captures, profiles, strict=True)]
    return list(zip(([replace(unit, sums=no_sums) for unit in units] for _, units in analysed), accounts, strict=True))


def _units_of(
    aligned: dict[Capture, Alignment], options: Options, workers: Workers
) -> tuple[LoadedCapture, list[SeResult]]:
    analysis_run = AnalysisRun(aligned, options, workers, lambda done, total: None)
    while True:
        (analysed,) = [(loaded, list(map(_with_markers_decoded, units))) for loaded, units in analysis_run]
        if not analysis_run.learned:
            return analysed


def _with_markers_decoded(result: SeResult) -> SeResult:
    se_trace = result.analysis.se_trace
    se_trace = replace(se_trace, markers=partial(iter, list(se_trace.markers())))
    return replace(result, analysis=replace(result.analysis, se_trace=se_trace))
