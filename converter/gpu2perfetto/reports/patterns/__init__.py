"""Finds shapes of code that have a known remedy. docs/patterns.md lists the rules."""

from collections.abc import Callable, Iterator

import numpy as np

from gpu2perfetto.model.patterns import Pattern
from gpu2perfetto.model.table import Ints, distinct, is_among
from gpu2perfetto.reports.diagnosis.executed import ExecutedCode
from gpu2perfetto.reports.diagnosis.loop_budgets import Structure
from gpu2perfetto.reports.patterns import accesses, arithmetic, waits
from gpu2perfetto.reports.patterns.dataflow import Dataflow, Found, Match

# Cycles that two rules match go to the earlier one.
RULES: dict[str, Callable[[Dataflow], Iterator[Match]]] = {
    "drained_lds_load": waits.drained_lds_loads,
    "serial_reads": waits.serial_reads,
    "dependent_load": waits.dependent_loads,
    "lds_conflicts": accesses.lds_conflicts,
    "narrow_accesses": accesses.narrow_accesses,
    "expanded_arithmetic": arithmetic.expanded_arithmetic,
}


def find_patterns(executed: ExecutedCode, structure: Structure, at_memory_roof: bool = False) -> list[Found]:
    """Apply every rule to the code that ran. The costliest pattern comes first.

    At the memory roof, less arithmetic would only leave more time to wait in, so that rule is left out.
    """
    flow, found = Dataflow(executed, structure), list[Found]()
    for kind, rule in RULES.items():
        if at_memory_roof and rule is arithmetic.expanded_arithmetic:
            continue
        for match in rule(flow):
            if match.entries and flow.is_costly(entries := _not_yet_charged(match, found), match.activities):
                found.append(Found(_pattern(executed, kind, match, entries), match.title, entries, match.activities))
    return sorted(found, key=lambda each: -each.pattern.share)


def _not_yet_charged(match: Match, found: list[Found]) -> Ints:
    entries = distinct(np.array(match.entries, np.intp))
    for earlier in found:
        if not set(earlier.activities).isdisjoint(match.activities):
            entries = entries[~is_among(entries, earlier.entries)]
    return entries


def _pattern(executed: ExecutedCode, kind: str, match: Match, entries: Ints) -> Pattern:
    cycles = executed.cycles[entries][:, match.activities].sum(axis=1)
    rows, code = executed.code_row[entries], executed.code
    costliest = rows[cycles.argmax()]
    pcs = code.pc[rows[code.code_object[rows] == code.code_object[costliest]]].tolist()
    place = f"{'It is' if len(pcs) == 1 else 'The costliest is'} at {executed.address(costliest)}."
    return Pattern(kind, tuple(pcs), executed.share(cycles.sum()), f"{match.text} {place}", match.advice)
