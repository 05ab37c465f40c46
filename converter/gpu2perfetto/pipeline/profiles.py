"""Sums each capture's units of work into its profile."""

from collections.abc import Iterator
from dataclasses import replace

from gpu2perfetto.analysis.profile_sums import ProfileSums
from gpu2perfetto.analysis.se_result import LoadedCapture, SeResult
from gpu2perfetto.model.by_column import with_rows
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.profile import Profile
from gpu2perfetto.pipeline.request import Opened
from gpu2perfetto.reports.profile import profile_of


def capture_profiles(opened: Opened) -> tuple[list[Profile], list[Problem]]:
    """The profile of each chosen capture, and the problems of them all."""
    analysis_run = opened.analysis_run()
    while True:
        profiles, problems = [], []
        for loaded, units in analysis_run:
            sums, of_capture = sum_up(loaded, units)
            profiles.append(with_rows(profile_of(loaded, sums, of_capture, opened.request.options)))
            problems += of_capture
        if not analysis_run.learned:
            return profiles, problems


def sum_up(loaded: LoadedCapture, units: Iterator[SeResult]) -> tuple[ProfileSums, list[Problem]]:
    """A capture's sums and its problems."""
    sums, problems = ProfileSums(), list(loaded.problems)
    for unit in units:
        se_trace = unit.analysis.se_trace
        sums.add(unit.sums)
        of_unit = list(se_trace.problems)
        for markers in se_trace.markers():
            sums.add_markers(markers)
            of_unit += markers.problems
        problems += [replace(problem, se=se_trace.se) for problem in of_unit]
    return sums, [replace(problem, dispatch=loaded.capture.dispatch) for problem in problems]
