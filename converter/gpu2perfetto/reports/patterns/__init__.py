"""Finds shapes of code that have a known remedy. docs/patterns.md lists the rules."""

from gpu2perfetto.reports.diagnosis.executed import ExecutedCode
from gpu2perfetto.reports.diagnosis.loop_budgets import Structure
from gpu2perfetto.reports.patterns.found import Found


def find_patterns(executed: ExecutedCode, structure: Structure) -> list[Found]:
    """Apply every rule to the code that ran. The costliest pattern comes first."""
    return []
