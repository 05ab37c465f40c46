"""The analyses that follow one wave from its begin to its end, and so come before an SE is cut into units."""

from dataclasses import dataclass

import numpy as np

from gpu2perfetto.analysis.idle import idle_before
from gpu2perfetto.analysis.iterations import find_iterations
from gpu2perfetto.analysis.loops import find_loops
from gpu2perfetto.analysis.waits import find_waits
from gpu2perfetto.model.se_analysis import Iterations, Waits
from gpu2perfetto.model.se_reader import WaveBatch
from gpu2perfetto.model.se_trace import Instructions, States
from gpu2perfetto.model.table import Ints, counts_of
from gpu2perfetto.model.unit import WaveCounts, Window


@dataclass(eq=False)
class WaveRules:
    """What to look for in a capture's waves.

    `loops` are those known already, or None if they are to be found.
    """

    code_rows: int
    wait_rules: Ints
    loops: dict[int, int] | None


@dataclass(eq=False)
class AnalysedWaves:
    """Some waves' instructions and states, with the idle time before each instruction, their waits and their loops."""

    count: int
    instructions: Instructions
    states: States
    idle: Ints
    waits: Waits
    iterations: Iterations
    loops: dict[int, int]

    def counts(self, window: Window) -> WaveCounts:
        instructions, states, iterations = self.instructions, self.states, self.iterations
        columns = [instructions.wave, states.wave, iterations.wave]
        if window:
            columns = [
                instructions.wave[window.overlaps(instructions.time, instructions.time + instructions.duration)],
                states.wave[window.overlaps(states.time, states.time + states.duration)],
                iterations.wave[window.overlaps(iterations.begin, iterations.end)],
            ]
        return WaveCounts(*(counts_of(wave, self.count) for wave in columns))


def analyse_waves(batch: WaveBatch, rules: WaveRules) -> AnalysedWaves:
    instructions = batch.instructions
    loops = find_loops(instructions) if rules.loops is None else rules.loops
    waits = find_waits(instructions, rules.wait_rules)
    iterations = find_iterations(instructions, loops, rules.code_rows)
    idle = idle_before(instructions, batch.begin)
    return AnalysedWaves(len(batch.begin), instructions, batch.states, idle, waits, iterations, loops)


def rows_that_ran(instructions: Instructions, code_rows: int) -> Ints:
    """Flag the rows of the code that ran."""
    ran = np.zeros(code_rows + 1, np.bool_)
    ran[instructions.row] = True
    return ran[:-1]


def misses_a_loop(known: dict[int, int], ran: Ints, loops: dict[int, int]) -> bool:
    """Tell whether waves that knew only some loops ran the head of another, as when they went round it once."""
    return any(ran[head] and known.get(head) != tail for head, tail in loops.items())


def joined_loops(parts: list[dict[int, int]]) -> dict[int, int]:
    """Join the loops of several batches, giving each head its last tail."""
    return dict(sorted(loop for loops in parts for loop in loops.items()))
