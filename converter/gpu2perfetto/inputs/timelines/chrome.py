"""Opens a Chrome JSON trace, and says what of it was lost."""

import re
from dataclasses import replace
from typing import Any

import simdjson

from gpu2perfetto.inputs import jsonfile
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.timelines.arrangement import arrange
from gpu2perfetto.inputs.timelines.events import LATEST_NS, Collector
from gpu2perfetto.inputs.timelines.names import Names
from gpu2perfetto.inputs.wrappers import Stream
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.timelines import ChromeTimeline
from gpu2perfetto.options import Options
from gpu2perfetto.text import counted

# Times from 2001 on are taken to count from 1970, since no machine has been up for 31 years.
EPOCH_LIKE_NS = 10**18
LAST_EVENT = re.compile(rb"\}\s*(,\s*\]?|)\s*\Z")


class _Text(File):
    """The file without its wrapper, and without the comma that some writers put after the last event."""

    def read(self, size: int = -1) -> bytes:
        data = Stream(File(self.path, self.name, self.root, self.named, self.origin)).take(2**64)
        found = LAST_EVENT.search(data, max(0, len(data) - 64))
        return data[: found.start(1)] + b"]" if found and found[1].endswith(b"]") else data


def read_chrome(file: File, shown_as: str, tool: str, options: Options) -> Inputs:
    problems: list[Problem] = []
    text = _Text(file.path, shown_as, file.root, file.named, file.origin)
    document = jsonfile.parse(text, problems)
    top: Any = document if isinstance(document, simdjson.Object) else {"traceEvents": document}
    if not isinstance(events := top.get("traceEvents"), simdjson.Array):
        raise text.error("is not a Chrome trace: it has no array of traceEvents")
    if problems and isinstance(document, simdjson.Array) and _ends_after_an_event(file):
        problems = []  # the format lets a bare array go without its closing bracket

    collector = Collector(Names(options.redact, top.get("host_name")), tool)
    for event in events:
        collector.add(event.as_dict() if isinstance(event, simdjson.Object) else {"ph": None})
    parts = arrange(collector)
    if collector.start_ns > collector.end_ns or not (len(parts.events) or parts.counters):
        raise text.error("is a Chrome trace with no slice, instant or counter that can be read")
    epoch_ns = 0 if collector.start_ns >= EPOCH_LIKE_NS else _base_ns(top.get("baseTimeNanoseconds"))
    span = collector.start_ns, collector.end_ns
    timeline = ChromeTimeline(
        shown_as, tool, *span, options.offset or 0, len(parts.events), epoch_ns, **parts._asdict()
    )
    problems += [replace(problem, file=shown_as) for problem in _losses(collector)]
    return Inputs(sources=[timeline], problems=problems)


def _base_ns(value: Any) -> int | None:
    try:
        return int(value) if 0 < int(value) < LATEST_NS else None
    except (TypeError, ValueError):
        return None


def _ends_after_an_event(file: File) -> bool:
    stream, last = Stream(file), b""
    while block := stream.take(1 << 20):
        last = last[-64:] + block
    return bool(LAST_EVENT.search(last[-64:])) and not stream.damage


def _losses(collector: Collector) -> list[Problem]:
    phases = ", ".join(map(repr, sorted(collector.other_phases)[:10]))
    losses = [
        ("damaged_record", collector.malformed, True, "left out {} with no valid phase, time or duration"),
        ("negative_duration", collector.backward, True, "the duration is negative in {}, drawn with no length"),
        ("unfinished", collector.unfinished, True, "the end is missing in {}, drawn up to the timeline's end"),
        ("no_start", collector.unstarted, True, "left out the end of {} with no begin"),
        ("unsupported", collector.other_phases.total(), False, "left out {} that cannot be drawn, of phase PHASES"),
        ("unlinked_flow", collector.unlinked, False, "left out the flow of {}, which links no two slices"),
        ("redacted", collector.redacted, False, "--redact left out the text arguments of {}"),
    ]
    return [
        Problem(kind, cause.format(counted(count, "event")).replace("PHASES", phases), count=count, partial=partial)
        for kind, count, partial, cause in losses
        if count
    ]
