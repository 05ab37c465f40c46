"""Draws what the trace says about itself: what it was made from, its problems, and the totals for att_hotspot."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.table import Ints
from gpu2perfetto.options import PATH_OPTIONS, Options, flag_of
from gpu2perfetto.perfetto import colours, wire
from gpu2perfetto.perfetto.canvas import ROOT, Canvas
from gpu2perfetto.perfetto.labels import ArgValue, Label, Verbatim
from gpu2perfetto.redaction import Redaction
from gpu2perfetto.text import base_names, printable
from gpu2perfetto.tracks.amd.labels import shown_source
from gpu2perfetto.tracks.amd.se_tracks import CaptureTracks
from gpu2perfetto.tracks.budget import Tier
from gpu2perfetto.version import FORMAT_VERSION, VERSION

PROBLEMS = "Losses, omissions and guesses, each where it happened. SQL: att_problem"
_TOTALS = "Not a timeline: each instruction's sums over the whole capture, as JSON. SQL: att_hotspot"
ROWS_PER_SLICE = 2000


def notes_group(canvas: Canvas) -> int:
    return canvas.track(ROOT, "Notes from gpu2perfetto")


def draw_about(canvas: Canvas, ts: int, paths: Sequence[Path], options: Options, in_cycles: bool) -> None:
    """As metadata for the UI's info page, and as a slice for those who look only at the timeline."""
    about = {
        "version": VERSION,
        "format_version": str(FORMAT_VERSION),
        "ruler": "cycles" if in_cycles else "ns",
        "options": _options(options),
        "inputs": ", ".join(_input(path, options.redact) for path in paths),
    }
    entries = [{"name": f"gpu2perfetto_{key}", "string_value": text} for key, text in about.items()]
    canvas.stream.write(wire.framed(wire.packet_at(ts, chrome_events={"metadata": entries})))
    label = Label(f"gpu2perfetto {VERSION}", "about", args={key: Verbatim(text) for key, text in about.items()})
    canvas.labelled(canvas.track(notes_group(canvas), "About this trace"), [(ts, ts, label)])


def _input(path: Path, redact: bool) -> str:
    """An archive is usually named after its folder."""
    if not redact:
        return printable(str(path))
    return "a folder" if path.is_dir() else f"a {path.suffix or 'plain'} file"


def _options(options: Options) -> str:
    """All but --jobs, which must not change the bytes."""
    words = (
        f"{flag_of(name)} {base_names(text) if options.redact and name in PATH_OPTIONS else text}".strip()
        for name, text in options.given
        if name != "jobs"
    )
    return printable(" ".join(words))


def problem_label(
    problem: Problem, capture: int | None, redaction: Redaction | bool, left_out: Mapping[str, int] | None = None
) -> Label:
    """`left_out` has the counts behind a capture's `budget` problem."""
    redaction = Redaction(redaction) if isinstance(redaction, bool) else redaction
    args: dict[str, ArgValue] = {
        "capture": capture,
        "dispatch": problem.dispatch,
        "se": problem.se,
        "count": problem.count,
        "message": Verbatim(printable(redaction.tree(problem).message)),
    }
    if problem.kind == "budget" and left_out:
        args["left_out"] = Verbatim(json.dumps({name: count for name, count in left_out.items() if count}))
    return Label(problem.kind, "problem", colours.RED if problem.partial else colours.ORANGE, args)


def draw_totals(capture_tracks: CaptureTracks, ts: int, by_row: Ints) -> None:
    """Every instruction of each function that ran. As slices of their own, they would use up the budget."""
    code = capture_tracks.loaded.code.rows
    ran = {(code[row].code_object, code[row].function) for row in np.flatnonzero(by_row[:-1, 0]).tolist()}
    clean = capture_tracks.canvas.clean
    rows = [
        [
            row.code_object,
            row.pc,
            clean(row.text) or None,
            shown_source(row.source, capture_tracks.options.redaction),
            *sums,
        ]
        for row, sums in zip(code, by_row.tolist(), strict=False)
        if (row.code_object, row.function) in ran
    ]
    parts = [rows[first : first + ROWS_PER_SLICE] for first in range(0, len(rows), ROWS_PER_SLICE)]
    if not capture_tracks.budget.admit_one(Tier.TOTALS, len(parts), samples=4 * len(rows)):
        capture_tracks.left_out["rows of att_hotspot"] += len(rows)
    elif parts:
        texts = (Verbatim(json.dumps(part, ensure_ascii=False, separators=(",", ":"))) for part in parts)
        spans = [
            (ts, ts, Label("totals", "totals", args={"capture": capture_tracks.number, "rows": text})) for text in texts
        ]
        capture_tracks.canvas.labelled(
            capture_tracks.canvas.track(notes_group(capture_tracks.canvas), "Totals", 2, _TOTALS), spans
        )
