"""Puts the files of one capture together."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

from gpu2perfetto.common.errors import InputError
from gpu2perfetto.common.options import Options
from gpu2perfetto.common.text import counted, shortened
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.smartperf import FTRACE_TEXT, MAGIC, gauges, is_bare_payload
from gpu2perfetto.inputs.smartperf.container import Container
from gpu2perfetto.inputs.smartperf.payloads import Payloads
from gpu2perfetto.inputs.smartperf.plugins import LATEST_NS, assemble
from gpu2perfetto.inputs.wrappers import Stream, head_of
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.smartperf import SdkCapture

SDK_PLUGINS = ("mock-plugin", "dubai-plugin")
MOST_PLUGINS_SHOWN = 20
SPLIT_NAME = re.compile(r"(?P<stem>.*?)_(?P<time>\d{6}[\d_-]*)_(?P<number>\d{1,9})(?P<suffix>\.\w+)")


def read_captures(files: list[File], options: Options) -> Inputs:
    inputs = Inputs()
    containers = [file for file in files if head_of(file).startswith(MAGIC)]
    loose = [[file] for file in files if not head_of(file).startswith(MAGIC)]
    for parts in (*_joined(containers), *loose):
        try:
            read = _capture if head_of(parts[0]).startswith(MAGIC) else _bare_payload
            inputs.add(read(parts, options))
        except InputError as refusal:
            inputs.refusals.append(refusal)
    return inputs


def _joined(files: list[File]) -> Iterator[list[File]]:
    """Join the parts of a split capture, since a later one does not repeat the declarations."""
    series = defaultdict(list)
    for file in files:
        if name_parts := SPLIT_NAME.fullmatch(file.basename):
            series[file.folder, name_parts["stem"], name_parts["suffix"]].append(
                ((name_parts["time"], _number(file)), file)
            )
        else:
            yield [file]
    for members in series.values():
        parts: list[File] = []
        for _, file in sorted(members, key=lambda member: member[0]):
            if parts and _number(file) <= _number(parts[-1]):
                yield parts
                parts = []
            parts.append(file)
        yield parts


def _number(part: File) -> int:
    return int(part.basename.rpartition(".")[0].rpartition("_")[2])


def _bare_payload(parts: list[File], options: Options) -> Inputs:
    (file,) = parts
    head = head_of(file)
    if head.startswith(FTRACE_TEXT):
        raise file.error("holds ftrace text, and no SmartPerf records; Perfetto opens such text as it is")
    if not is_bare_payload(file, options):
        raise file.error(f"is not an htrace file: it does not begin with {MAGIC.decode()}" if head else "is empty")
    stream, payloads = Stream(file), Payloads()
    payloads.add(stream.take(2**64))
    problems = [LocatedProblem("damaged_file", stream.damage, file.name)] if stream.damage else []
    name = (*options.plugin, *SDK_PLUGINS)[0]
    plugin = assemble(name, payloads, None, file.name, problems)
    if not (plugin.counters or plugin.slice_tracks):
        raise file.error("holds no MockData or MockDataArr with anything in it")
    return Inputs(sources=[SdkCapture(file.name, [file.name], [plugin], [], {name: 1}, None)], problems=problems)


def _capture(parts: list[File], options: Options) -> Inputs:
    file = parts[0].name
    payloads = {name: Payloads() for name in (*SDK_PLUGINS, *options.plugin) if name not in gauges.PLUGINS}
    system = gauges.Gauges()
    held: Counter[str] = Counter()
    snapshot = None
    problems = [
        LocatedProblem("missing_file", "the part of the capture before this one is missing", after.name)
        for before, after in pairwise(parts)
        if _number(after) > _number(before) + 1
    ]
    for part in parts:
        container = Container(part)
        for name, payload in container.messages({*payloads, *gauges.PLUGINS}):
            if name in payloads:
                payloads[name].add(payload)
            else:
                system.add(name, payload)
            del payload  # it can be as large as the file
        held += container.held
        snapshot = snapshot or container.snapshot
        problems += container.problems
    if system.damaged:
        cause = f"left out {counted(system.damaged, 'damaged record')} of gpu-plugin or ftrace-plugin"
        problems.append(LocatedProblem("damaged_record", cause, file, system.damaged))

    snapshot = next((pair for pair in (snapshot, system.snapshot) if pair and max(pair) < LATEST_NS), None)
    plugins = [assemble(name, data, snapshot, file, problems) for name, data in payloads.items() if held[name]]
    capture = SdkCapture(
        file,
        [part.name for part in parts],
        [plugin for plugin in plugins if plugin.counters or plugin.slice_tracks],
        system.gauges(),
        {name: count for name, count in sorted(held.items()) if count},
        snapshot[1] - snapshot[0] if snapshot else None,
    )
    if not (capture.plugins or capture.gauges):
        raise InputError(file, _why_useless(capture, problems))
    if capture.plugins and not snapshot:
        cause = "has no clock snapshot, so the SDK's times are used as they are, and may not be boottime"
        problems.append(LocatedProblem("clock_guessed", cause, file))
    return Inputs(sources=[capture], problems=problems)


def _why_useless(capture: SdkCapture, problems: list[LocatedProblem]) -> str:
    names = list(dict.fromkeys(shortened(name.removesuffix("_config"), 80) for name in capture.held))
    shown = ", ".join(names[:MOST_PLUGINS_SHOWN]) + (" and more" if len(names) > MOST_PLUGINS_SHOWN else "")
    holds = f"it holds {shown}. If one of these writes MockData, name it with --plugin" if names else "it holds nothing"
    damage = "".join(f" ({problem.cause})" for problem in problems[:1] if problem.partial)
    return f"is a SmartPerf capture with no GPU or SDK data{damage}; {holds}"
