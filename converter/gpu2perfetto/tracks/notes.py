"""Draws what the trace says about itself: what it was made from, its problems, and how to get its SQL views."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote
from uuid import UUID

from gpu2perfetto.common.options import Options, flag_of
from gpu2perfetto.common.redaction import Redaction
from gpu2perfetto.common.text import printable
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.perfetto import colours, wire
from gpu2perfetto.perfetto.canvas import ROOT, Canvas, Span
from gpu2perfetto.perfetto.labels import ArgValue, Label, Verbatim
from gpu2perfetto.tracks import schema
from gpu2perfetto.tracks.documents import SUMMARY
from gpu2perfetto.tracks.summary_room import SummaryRoom
from gpu2perfetto.tracks.view_text import run_query_command, statements, views
from gpu2perfetto.version import FORMAT_VERSION, VERSION

UI = "https://ui.perfetto.dev"
_FIRST_QUERY = "select * from att_hotspot order by stall desc limit 1000"
_IF_THE_LINK_FAILS = (
    "The link needs this trace in the browser's cache, where opening the file in ui.perfetto.dev puts it. If it fails, "
    "copy the views' text, which is beside this slice, into the query page and run it."
)


def _notes(canvas: Canvas) -> int:
    return schema.NOTES.track(canvas, ROOT)


def draw_about(canvas: Canvas, ts: int, paths: Sequence[Path], options: Options, in_cycles: bool) -> None:
    """Say what the trace is: as metadata for the UI's info page, and as a slice on the timeline."""
    about = {
        "version": VERSION,
        "format_version": str(FORMAT_VERSION),
        "ruler": "cycles" if in_cycles else "ns",
        "options": _options(options),
        "inputs": ", ".join(_input(path, options.redaction) for path in paths),
    }
    entries = [{"name": f"gpu2perfetto_{key}", "string_value": text} for key, text in about.items()]
    canvas.stream.write(wire.framed(wire.packet_at(ts, chrome_events={"metadata": entries})))
    label = Label(f"gpu2perfetto {VERSION}", "about", args={key: Verbatim(text) for key, text in about.items()})
    canvas.labelled(schema.ABOUT.track(canvas, _notes(canvas)), [Span(ts, ts, label)])


def _input(path: Path, redaction: Redaction) -> str:
    """An archive is usually named after its folder."""
    if not redaction.active:
        return printable(str(path))
    return "a folder" if path.is_dir() else redaction.file(printable(str(path)))


def _options(options: Options) -> str:
    """Write the options as flags, but for --jobs, which must not change the bytes."""
    given = ((name, text) for name, text in options.given if name != "jobs")
    return " ".join(f"{flag_of(name)} {options.redaction.option(name, text)}".strip() for name, text in given)


def draw_input_problems(canvas: Canvas, ts: int, problems: Sequence[LocatedProblem], redaction: Redaction) -> None:
    """Draw the problems that belong to no one capture."""
    if spans := [Span(ts, ts, problem_label(problem, None, redaction)) for problem in problems]:
        canvas.labelled(schema.PROBLEMS.track(canvas, _notes(canvas)), spans)


def problem_label(
    problem: LocatedProblem, capture: int | None, redaction: Redaction, left_out: Mapping[str, int] | None = None
) -> Label:
    """`left_out` has the counts behind a capture's `budget` problem."""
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


def draw_link(canvas: Canvas, room: SummaryRoom, begin: int, end: int) -> None:
    """Draw a link that opens the trace again with its views defined, and their text. It must be the last that is drawn.

    The UI keeps an opened trace in its cache, under the trace's uuid. That is a hash of the content, since two traces
    with one uuid would share their place there.
    """
    uuid = UUID(bytes=canvas.stream.fingerprint())
    halves = {"msb": uuid.bytes[:8], "lsb": uuid.bytes[8:]}
    canvas.stream.write(
        wire.framed(wire.packet(trace_uuid={key: int.from_bytes(half, signed=True) for key, half in halves.items()}))
    )
    link = _link(uuid)
    if not room.take(2, len(link) + len(views())):
        return
    link_args = {"about": Verbatim(_IF_THE_LINK_FAILS), "link": Verbatim(link)}
    labels = [
        Label("Select for a link that opens this trace with its SQL views", SUMMARY, colours.BLUE, link_args),
        Label("Select for the text of the SQL views", SUMMARY, colours.LAVENDER, {"views": Verbatim(views())}),
    ]
    if begin < (middle := (begin + end) // 2):
        canvas.labelled(_notes(canvas), [Span(begin, middle, labels[0]), Span(middle, end, labels[1])])
        return
    for kind, label in zip((schema.LINK, schema.VIEW_TEXT), labels, strict=True):
        canvas.labelled(kind.track(canvas, _notes(canvas)), [Span(begin, begin, label)])


def open_on(canvas: Canvas, begin: int, end: int) -> None:
    """The UI opens on the time between these two events."""
    started = wire.packet_at(max(begin, 0), service_event={"tracing_started": True})
    disabled = wire.packet_at(max(end, begin + 1, 1), service_event={"tracing_disabled": True})
    canvas.stream.write(wire.framed(started, disabled))


def _link(uuid: UUID) -> str:
    commands = [
        run_query_command(";".join(statements())),
        {"id": "dev.perfetto.RunQueryAndShowTab", "args": [_FIRST_QUERY]},
    ]
    encoded = quote(json.dumps(commands, separators=(",", ":")), safe="(),*'")
    return f"{UI}/#!/viewer?local_cache_key={uuid}&startupCommands={encoded}"
