"""What `info` and `convert` say about .rgp files, besides their dispatches."""

from typing import Any

from gpu2perfetto.model.description import Description, InfoTable, cell
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.model.recording import CommandKind, Recording
from gpu2perfetto.text import counted

HEADER = ["labels", "events", "barriers", "counters", "samples", "file"]


def describe(inputs: Inputs) -> Description:
    records = [_record(recording) for recording in inputs.of(Recording)]
    labels, counters = sum(record["labels"] for record in records), max(record["counters"] for record in records)
    phrase = (
        f"{counted(labels, 'label')} and {counted(counters, 'named counter')} in {counted(len(records), '.rgp file')}"
    )
    rows = [[*(cell(record[column]) for column in HEADER[:-1]), record["file"]] for record in records]
    return Description([phrase], records, [InfoTable("Radeon GPU Profiler files", HEADER, rows)])


def _record(recording: Recording) -> dict[str, Any]:
    kinds = [command.kind for command in recording.commands]
    return {
        "kind": "rgp file",
        "run": recording.run,
        "file": recording.file,
        "labels": kinds.count(CommandKind.LABEL),
        "events": kinds.count(CommandKind.EVENT),
        "barriers": kinds.count(CommandKind.BARRIER),
        "counters": len(recording.counters),
        "samples": len(recording.sample_ticks),
    }
