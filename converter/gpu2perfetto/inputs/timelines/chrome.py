"""Reads a Chrome JSON trace, and says what of it was lost."""

from collections.abc import Iterator
from typing import Any

from gpu2perfetto.common.options import Options
from gpu2perfetto.common.text import counted
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.timelines import CHROME, INTEL_SIGNS
from gpu2perfetto.inputs.timelines.arrangement import Arranged, arrange
from gpu2perfetto.inputs.timelines.events import METADATA, Losses, TraceEvents
from gpu2perfetto.inputs.timelines.json_document import ChromeDocument, read_document
from gpu2perfetto.inputs.timelines.json_values import LATEST_NS
from gpu2perfetto.inputs.timelines.names import TrackNames
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.timelines import ChromeTimeline

# Times from 2001 on are taken to count from 1970, since no machine has been up for 31 years.
EPOCH_LIKE_NS = 10**18
MOST_PHASES_SHOWN = 10


def read_chrome(file: File, tool: str | None, options: Options) -> Inputs:
    """Read one file. `tool` is what wrote the file, if its head shows that."""
    document = read_document(file)
    problems = list(_damage(document, file.name))
    if not document.has_array:
        raise file.error(f"is not a Chrome trace: it has no array of traceEvents{_first_cause(problems)}")
    events, names = TraceEvents(document), TrackNames(document.settings.get("host_name"))
    for _, thread, setting, arguments in events.whole(METADATA):
        names.note(setting, *thread, arguments)
    tool = tool or _tool_of(events)
    parts = arrange(events, names, tool, file.name)
    problems += _losses(events.losses, file.name)
    if not (len(parts.events) or parts.counters):
        raise file.error(
            f"is a Chrome trace with no slice, instant or counter that can be read{_first_cause(problems)}"
        )
    start_ns, end_ns = _span(parts)
    timeline = ChromeTimeline(
        *(file.name, tool, start_ns, end_ns, options.offset or 0, len(parts.events)),
        epoch_ns=0 if start_ns >= EPOCH_LIKE_NS else _base_ns(document.settings.get("baseTimeNanoseconds")),
        host_names=frozenset(names.hosts),
        **parts._asdict(),
    )
    return Inputs(sources=[timeline], problems=problems)


def _tool_of(events: TraceEvents) -> str:
    words = {*events.integer_keys, *(word for kind in events.kinds for word in (kind.category, *kind.arguments))}
    return next((tool for sign, tool in INTEL_SIGNS.items() if sign in words), CHROME)


def _span(parts: Arranged) -> tuple[int, int]:
    times = [counter.samples[end][0] for counter in parts.counters for end in (0, -1)]
    times += [int(parts.events.begin.min()), int(parts.events.end.max())] if len(parts.events) else []
    return min(times), max(times)


def _base_ns(value: Any) -> int | None:
    try:
        return int(value) if 0 < int(value) < LATEST_NS else None
    except (TypeError, ValueError, OverflowError):
        return None


def _first_cause(problems: list[LocatedProblem]) -> str:
    return f" ({problems[0].cause})" if problems else ""


def _damage(document: ChromeDocument, file: str) -> Iterator[LocatedProblem]:
    if document.wrapper_damage:
        yield LocatedProblem("damaged_compression", document.wrapper_damage, file)
    if document.is_cut_short:
        yield LocatedProblem("cut_short", "is cut short; what comes before the cut is kept", file)
    if count := document.damaged:
        where = f"{'at' if count == 1 else 'from'} {document.first_damage}"
        yield LocatedProblem("damaged_record", f"is not JSON {where}; left out {counted(count, 'event')}", file, count)
    if document.surplus_at:
        cause = f"goes on after the end of its JSON, at {document.surplus_at}; the rest is left out"
        yield LocatedProblem("damaged_file", cause, file)
    for member in document.unread:
        cause = f"left out its {member}, which are not JSON events; Perfetto shows them if it opens this file itself"
        yield LocatedProblem("unsupported", cause, file, partial=True)


def _losses(losses: Losses, file: str) -> list[LocatedProblem]:
    phases = ", ".join(map(repr, sorted(losses.other_phases)[:MOST_PHASES_SHOWN]))
    causes = [
        ("damaged_record", losses.malformed, "left out {events} with no valid phase, time, duration or value"),
        (
            "damaged_record",
            losses.bad_arguments,
            "the arguments of {events} are not JSON, and are kept up to the fault",
        ),
        ("negative_duration", losses.backward, "the duration is negative in {events}, drawn with no length"),
        ("unfinished", losses.unfinished, "the end is missing in {events}, drawn as long as they can have lasted"),
        ("no_start", losses.unstarted, "left out the end of {events} with no begin"),
        ("unsupported", losses.other_phases.total(), "left out {events} that cannot be drawn, of phase {phases}"),
        ("unlinked_flow", losses.unlinked, "left out the flow of {events}, which links no two slices"),
    ]
    return [
        LocatedProblem(kind, cause.format(events=counted(count, "event"), phases=phases), file, count)
        for kind, count, cause in causes
        if count
    ]
