"""Draws the inputs that are not AMD thread traces."""

from collections.abc import Iterator

from gpu2perfetto.emit.budget import Budget
from gpu2perfetto.emit.canvas import Canvas
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.options import Options


def draw_others(canvas: Canvas, budget: Budget, inputs: Inputs, options: Options, start_ns: int) -> list[Problem]:
    return []


def tail(inputs: Inputs, options: Options) -> Iterator[bytes]:
    yield from ()
