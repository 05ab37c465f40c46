"""What `info` and `convert` say about SmartPerf captures."""

from itertools import pairwise
from typing import Any

from gpu2perfetto.common.text import counted
from gpu2perfetto.model.inputs import Description, InfoTable, Inputs, cell
from gpu2perfetto.model.smartperf import SdkCapture
from gpu2perfetto.model.table import Ints, run_starts


def describe(inputs: Inputs) -> Description:
    captures = inputs.of(SdkCapture)
    records = [
        {"kind": "smartperf", "files": capture.files, "records": capture.held, "tracks": _tracks(capture)}
        for capture in captures
    ]
    return Description([_phrase(captures)], records, [_table(record) for record in records])


def _phrase(captures: list[SdkCapture]) -> str:
    plugins = [plugin for capture in captures for plugin in capture.plugins]
    counters = sum(len(plugin.counters) for plugin in plugins) + sum(len(capture.gauges) for capture in captures)
    slices = sum(len(plugin.slices) for plugin in plugins)
    holds = [counted(number, noun) for number, noun in ((counters, "counter"), (slices, "slice")) if number]
    return f"{counted(len(captures), 'SmartPerf capture')} with {' and '.join(holds) or 'no data'}"


def _tracks(capture: SdkCapture) -> list[dict[str, Any]]:
    tracks = []
    for plugin in capture.plugins:
        kinds = ("counter", plugin.counters, plugin.samples.id), ("slice", plugin.slice_tracks, plugin.slices.id)
        for kind, names, ids in kinds:
            counts = _counts(ids)
            tracks += [
                {"plugin": plugin.name, "type": kind, "id": number, "name": name, "count": counts.get(number, 0)}
                for number, name in names.items()
            ]
    return tracks + [
        {"plugin": gauge.plugin, "type": "counter", "id": None, "name": gauge.name, "count": len(gauge.ts)}
        for gauge in capture.gauges
    ]


def _counts(sorted_ids: Ints) -> dict[int, int]:
    starts = run_starts(sorted_ids).tolist()
    return {int(sorted_ids[first]): stop - first for first, stop in pairwise([*starts, len(sorted_ids)])}


def _table(record: dict[str, Any]) -> InfoTable:
    rows = [
        [t["plugin"], t["type"], "" if t["id"] is None else str(t["id"]), t["name"], cell(t["count"])]
        for t in record["tracks"]
    ]
    first, *more = record["files"]
    parts = f" and {counted(len(more), 'more part')}" if more else ""
    return InfoTable(f"SmartPerf capture {first}{parts}", ["Plugin", "Type", "Id", "Name", "Count"], rows)
