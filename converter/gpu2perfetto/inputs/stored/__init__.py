"""Reads the profiles in a trace, which `report`, `compare` and `annotate` take in place of a capture."""

from gpu2perfetto.common.options import Options
from gpu2perfetto.common.workers import Workers
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.wrappers import head_of
from gpu2perfetto.model.inputs import Inputs

PACKET_START = b"\x0a"
PACKET_FIELD = 0x473250  # "G2P": a field of TracePacket far from Perfetto's own, which Perfetto skips
TRACE_SUFFIX = ".pftrace"
SIDES = ("A: ", "B: ")  # what the runs of a comparison begin with


def side_of(run: str | None) -> str:
    """Give the one of `SIDES` that a run's name begins with, or an empty text."""
    return next((side for side in SIDES if run and run.startswith(side)), "")


def recognise(files: list[File], options: Options) -> list[File]:
    """A trace in a folder or an archive counts only if nothing else is there, since it may lie beside its capture."""
    mixed = {file.root for file in files if not file.basename.endswith(TRACE_SUFFIX)}
    candidates = [file for file in files if file.named or file.root not in mixed]
    if not (candidates := [file for file in candidates if head_of(file).startswith(PACKET_START)]):
        return []
    from gpu2perfetto.inputs.stored.packets import is_ours

    return [file for file in candidates if is_ours(file)]


def read(files: list[File], options: Options, workers: Workers) -> Inputs:
    from gpu2perfetto.inputs.stored.selection import read_chosen

    return read_chosen(files, options)
