"""What `report` gives."""

from dataclasses import dataclass

from gpu2perfetto.common.display import Displayed
from gpu2perfetto.common.results import Problem
from gpu2perfetto.model.profile import Profile, Rows


@dataclass(frozen=True, repr=False)
class Report(Displayed):
    """The profile of each capture. `problems` are the warnings that the command prints, and are not in the JSON."""

    captures: Rows[Profile]
    problems: Rows[Problem]
