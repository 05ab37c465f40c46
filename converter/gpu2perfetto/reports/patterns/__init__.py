"""Finds shapes of code that have a known remedy. docs/patterns.md lists the rules."""

from collections.abc import Callable, Iterator

import numpy as np

from gpu2perfetto.model.patterns import Pattern
from gpu2perfetto.model.table import distinct
from gpu2perfetto.reports.diagnosis.executed import ExecutedCode
from gpu2perfetto.reports.diagnosis.loop_budgets import Structure
from gpu2perfetto.reports.patterns import accesses, arithmetic, waits
from gpu2perfetto.reports.patterns.dataflow import Dataflow
from gpu2perfetto.reports.patterns.found import Found, Match
from gpu2perfetto.reports.wording import address

# Cycles that two rules match go to the earlier one.
RULES: dict[str, Callable[[Dataflow], Iterator[Match]]] = {
    "drained_lds_load": waits.drained_lds_loads,
    "serial_reads": waits.serial_reads,
    "dependent_load": waits.dependent_loads,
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
            if not len(match.entries):
                continue
            entries = distinct(np.fromiter(match.entries, np.intp))
            for earlier in found:
                if set(earlier.activities) & set(match.activities):
                    entries = np.setdiff1d(entries, earlier.entries, assume_unique=True)
            if flow.is_costly(entries, match.activities):
                cycles = executed.cycles[entries][:, match.activities].sum(axis=1)
                code_object, pc, _, source = executed.location(executed.code_row[entries[cycles.argmax()]])
                rows = executed.code_row[entries]
                pcs = executed.code.pc[rows[executed.code.code_object[rows] == code_object]].tolist()
                text = f"{match.text} {'It is' if len(pcs) == 1 else 'The costliest is'} at {address(pc, source)}."
                pattern = Pattern(kind, tuple(pcs), executed.share(cycles.sum()), text, match.advice)
                found.append(Found(pattern, match.title, entries, match.activities))
    return sorted(found, key=lambda each: -each.pattern.share)
