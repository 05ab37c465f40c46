"""What the fold hands to its consumers, which are the tracks, the tables and the reports."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

import numpy as np

from gpu2perfetto.analysis.clocks import Alignment
from gpu2perfetto.analysis.examples import Examples
from gpu2perfetto.analysis.profile_sums import ProfileSums
from gpu2perfetto.analysis.region_times import Executions
from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.code import ChipCode, Code
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.se_analysis import SeAnalysis
from gpu2perfetto.model.table import Ints
from gpu2perfetto.model.unit import Crossings, Unit, Window
from gpu2perfetto.model.whole_gpu import Series

if TYPE_CHECKING:
    from gpu2perfetto.model.profile import Profile


@dataclass(eq=False)
class LoadedCapture:
    """A capture with its code."""

    capture: Capture
    alignment: Alignment
    code: Code
    problems: list[LocatedProblem]

    @property
    def on_chip(self) -> ChipCode:
        return self.code.on_chip(self.capture.gpu.name, self.capture.generation)


@dataclass(eq=False)
class SeResult:
    """One unit of work, analysed, with its part of the profile.

    `analysis` has only the rows that the unit owns, as far as they overlap the user's `window`, and the waits with both
    ends among them. A wave's id in the whole job is `first_wave_id` plus its row. `examples` are the positions of
    the instructions that are, so far, the best example of their row of the code.
    """

    unit: Unit
    analysis: SeAnalysis
    crossings: Crossings
    window: Window
    sums: ProfileSums
    first_wave_id: int = 0
    examples: Ints = field(default_factory=lambda: np.empty(0, np.int64))


@dataclass(eq=False)
class Folded:
    """A capture whose units have all been summed. `problems` are those of the profile, before --redact and merging.

    `executions` are those of the named regions or the stages. Marker scopes have come with the units.
    """

    loaded: LoadedCapture
    profile: "Profile"
    problems: list[LocatedProblem]
    executions: Executions
    series: list[Series]
    examples: Examples = field(default_factory=Examples)


class Consumer(Protocol):
    """Whatever makes an output of a job's captures. It is given each capture, then its units, then its profile."""

    def begin(self, loaded: LoadedCapture) -> None: ...

    def add(self, result: SeResult) -> None:
        """Take a unit. The units come SE after SE, in order of time. Their markers can be read once, and only now."""

    def end(self, folded: Folded) -> None: ...
