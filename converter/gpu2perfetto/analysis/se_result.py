"""What the pipeline hands to the tracks and to the profile."""

from dataclasses import dataclass

from gpu2perfetto.analysis.clocks import Alignment
from gpu2perfetto.analysis.profile_sums import ProfileSums
from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.code import Code
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.se_analysis import SeAnalysis
from gpu2perfetto.model.table import Ints
from gpu2perfetto.model.unit import Crossings, Unit
from gpu2perfetto.model.window import Window


@dataclass(eq=False)
class LoadedCapture:
    """A capture with its code. `matrix` is as `matrix_cycles` gives it."""

    capture: Capture
    alignment: Alignment
    code: Code
    matrix: Ints
    problems: list[Problem]


@dataclass(eq=False)
class SeResult:
    """One unit of work, analysed, with its part of the profile.

    `analysis` has only the rows that the unit owns, as far as they overlap the user's `window`, and the waits with both
    ends among them. A wave's id in the whole job is `first_wave_id` plus its row.
    """

    unit: Unit
    analysis: SeAnalysis
    crossings: Crossings
    window: Window
    sums: ProfileSums
    first_wave_id: int = 0
