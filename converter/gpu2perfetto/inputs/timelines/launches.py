"""Tells the kernel runs among a timeline's events, and takes the decoration off their names."""

import re

from gpu2perfetto.inputs.timelines import ONETRACE
from gpu2perfetto.model.timelines import Launch

KERNEL_CATEGORIES = ("gpu_op", "kernel")
TILE = re.compile(r"Tile #\d+: ")
# `[SIMD32 {1568; 1; 1} {512; 1; 1}]`, anchored since C++ names have brackets too. An unknown width takes the opening
# bracket with it.
SHAPE = re.compile(r"(?:\[SIMD(?:(\d{1,3})|_ANY),?)? ?\{[\d;, ]{1,80}\},? ?\{[\d;, ]{1,80}\}\]\Z")
COPY = re.compile(r"zex?Command(?:List|Queue)|clEnqueue")
HOST_CALL = re.compile(r"(?:ze[lstx]?|cl)[A-Z]")  # onetrace has no categories to tell these by


def launch_of(name: str, category: str, tool: str) -> Launch | None:
    if tile := TILE.match(name):
        name = name[tile.end() :]
    if shape := SHAPE.search(name):
        return Launch(name[: shape.start()], int(shape[1]) if shape[1] else None)
    if category in KERNEL_CATEGORIES:
        return None if COPY.match(name) else Launch(name, None)
    return Launch(name, None) if tool == ONETRACE and not HOST_CALL.match(name) else None
