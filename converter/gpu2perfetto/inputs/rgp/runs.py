"""Reads the .rgp files of each folder as one run, whose dispatches are numbered from 1 in order of time."""

import os
import re
from collections import defaultdict
from pathlib import Path

from gpu2perfetto.common.errors import InputError, nothing_matches
from gpu2perfetto.common.options import Options
from gpu2perfetto.common.workers import Workers
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.rgp import CHUNK_LIST_MAGIC, RDF_MAGICS
from gpu2perfetto.inputs.rgp.chunk_list import read_chunk_list
from gpu2perfetto.inputs.rgp.contents import RgpContents
from gpu2perfetto.inputs.rgp.rdf import read_rdf
from gpu2perfetto.inputs.rgp.recordings import Run
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.model.recording import Recording


def read_runs(files: list[File], options: Options, workers: Workers) -> Inputs:
    inputs = Inputs()
    folders: defaultdict[Path, list[RgpContents]] = defaultdict(list)
    for file in files:
        try:
            contents = read_contents(file)
        except InputError as error:
            inputs.refusals.append(error)
        else:
            folders[file.folder].append(contents)
    for members in folders.values():
        name = members[0].file.name
        run = Run(name if len(members) == 1 else os.path.dirname(name) or ".", options, workers)
        for contents in sorted(members, key=_order):
            try:
                inputs.add(run.read(contents))
            except InputError as error:
                inputs.refusals.append(error)
    if options.dispatch and inputs.sources and not inputs.captures:
        dispatches = (number for recording in inputs.of(Recording) for number in recording.dispatches)
        raise nothing_matches("dispatch", options.dispatch, dispatches)
    return inputs


def read_contents(file: File) -> RgpContents:
    if file.head.startswith(CHUNK_LIST_MAGIC):
        return read_chunk_list(file)
    if file.head.startswith(RDF_MAGICS):
        return read_rdf(file)
    if not file.head:
        raise file.error("is empty")
    raise file.error(f"is not a Radeon GPU Profiler file: it begins with {file.head[:8].hex(' ')}, not B00P or AMD_RDF")


def _order(contents: RgpContents) -> tuple[int, list[str]]:
    """By the host's clock and then by name, with submit9 before submit10."""
    times = [event.submitted_ns for event in contents.queue_events if event.submitted_ns]
    name = [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", contents.file.name)]
    return min(times or [pair.host_ns for pair in contents.clock_pairs], default=0), name
