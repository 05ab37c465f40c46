"""The earlier name of `sources.draw_sources`."""

from typing import Any

from gpu2perfetto.model.problems import Problem
from gpu2perfetto.tracks.sources import Drawing, draw_sources


def draw_others(canvas: Any, budget: Any, inputs: Any, options: Any, start_ns: int) -> list[Problem]:
    ruler: Any = None
    return draw_sources(Drawing(canvas, budget, inputs, options, ruler, [], start_ns))
