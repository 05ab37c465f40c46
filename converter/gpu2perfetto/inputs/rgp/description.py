"""What `info` and `convert` say about .rgp files, besides their dispatches."""

from typing import Any

from gpu2perfetto.common.text import counted
from gpu2perfetto.model.inputs import Description, InfoTable, Inputs, cell
from gpu2perfetto.model.recording import CommandKind, Recording

COUNTS = ["labels", "events", "barriers", "counters", "samples"]


def describe(inputs: Inputs) -> Description:
    records = [_record(recording) for recording in inputs.of(Recording)]
    labels, counters = sum(record["labels"] for record in records), max(record["counters"] for record in records)
    phrase = (
        f"{counted(labels, 'label')} and {counted(counters, 'named counter')} in {counted(len(records), '.rgp file')}"
    )
    rows = [_row(record) for record in records]
    return Description(
        [phrase], records, [InfoTable("Radeon GPU Profiler files", ["dispatches", *COUNTS, "file"], rows)]
    )


def _row(record: dict[str, Any]) -> list[str]:
    ends = dict.fromkeys(record["dispatches"][:1] + record["dispatches"][-1:])
    return ["-".join(map(str, ends)) or "none", *(cell(record[column]) for column in COUNTS), record["file"]]


def _record(recording: Recording) -> dict[str, Any]:
    kinds = [command.kind for command in recording.commands]
    return {
        "kind": "rgp file",
        "run": recording.run,
        "file": recording.file,
        "dispatches": recording.dispatches,
        "labels": kinds.count(CommandKind.LABEL),
        "events": kinds.count(CommandKind.EVENT),
        "barriers": kinds.count(CommandKind.BARRIER),
        "counters": len(recording.counters),
        "samples": len(recording.sample_ticks),
    }
