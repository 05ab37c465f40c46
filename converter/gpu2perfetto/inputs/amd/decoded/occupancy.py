"""A folder's occupancy.json: every wave's start and end, the kernels' names, and in newer files the events."""

from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from gpu2perfetto.common import limits
from gpu2perfetto.inputs import jsonfile
from gpu2perfetto.inputs.amd.addresses import Pc
from gpu2perfetto.inputs.amd.decoded.index import MOST_SES
from gpu2perfetto.inputs.amd.decoded.number_rows import ANY_COLUMNS, RowFile
from gpu2perfetto.inputs.amd.events import EventType
from gpu2perfetto.inputs.amd.se_records import events_of
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.jsonfile import within
from gpu2perfetto.model.se_trace import CUS, NOT_RESUMED, SIMDS, SLOTS, Event, Waves, wave_slot_of
from gpu2perfetto.model.table import Ints

COLUMNS = ("time", "cu", "simd", "wave_id", "start", "kernel_id")
# Early files pack a row into one integer, with the time rounded down. The lowest bit and the width of each column:
PACKED = ((23, 40), (19, 4), (12, 2), (14, 4), (18, 1), (0, 12))
PACKED_TIME_STEP = 8


@dataclass(eq=False)
class SeEvents:
    """One SE's events. `launches` are also in `events`."""

    events: list[Event]
    launches: list[Event]
    losses: Ints


@dataclass(eq=False)
class OccupancyFile:
    """What an occupancy.json holds. `Waves.kernel` here is the file's kernel id, a key of `names` and `entries`."""

    waves: dict[int, Waves]
    step: int
    names: dict[int, str]
    entries: dict[int, Pc]
    se_events: dict[int, SeEvents]

    def of(self, se: int) -> SeEvents:
        return self.se_events.get(se) or SeEvents([], [], np.empty(0, np.int64))


def read_occupancy(file: File) -> OccupancyFile:
    content = RowFile(file, lambda key: ANY_COLUMNS if key.isdecimal() else None)
    document, waves, step, entries = content.document, {}, 1, dict[int, Pc]()
    with jsonfile.shaped(file, "the top level"):
        order = list(map(list(document.get("occupancy_fields") or COLUMNS).index, COLUMNS))
        names = {int(key): str(name) for key, name in (document.get("dispatches") or {}).items()}
        ses = {int(key): rows for key, rows in document.items() if key.isdecimal() and int(key) < MOST_SES}
    for se, rows in ses.items():
        with jsonfile.shaped(file, f"SE {se}"):
            if isinstance(rows, list) and rows and isinstance(rows[0], int):
                packed, step = np.array(msgspec.convert(rows, list[int]), np.int64), PACKED_TIME_STEP
                time, *rest = (packed >> low & (1 << width) - 1 for low, width in PACKED)
                waves[se] = _paired(time * step, *rest)
            elif len((columns := content.columns(rows, ANY_COLUMNS[: max(order) + 1]))[0]):
                waves[se] = _paired(*(columns[place] for place in order))
    with jsonfile.shaped(file, "the list of events"):
        listed = document.get("events") or {}
        se_events = {int(se): _se_events(events or [], entries) for se, events in listed.items()}
    return OccupancyFile(waves, step, names, entries, se_events)


def _paired(time: Ints, cu: Ints, simd: Ints, slot: Ints, start: Ints, kernel: Ints) -> Waves:
    """Pair each start with the end that follows it in its slot. A cut or lossy trace can leave either half alone."""
    within(time, 0, limits.CYCLE, "time")
    wave_slot = wave_slot_of(within(cu, 0, CUS, "CU"), within(simd, 0, SIMDS, "SIMD"), within(slot, 0, SLOTS, "slot"))
    order = wave_slot.argsort(kind="stable")
    time, wave_slot, start, kernel = time[order], wave_slot[order], start[order] != 0, kernel[order]
    follows = wave_slot[1:] == wave_slot[:-1]
    ends_a_pair = np.zeros(len(time) + 1, np.bool_)
    ends_a_pair[1:-1] = follows & start[:-1] & ~start[1:]
    paired, begin, end = ends_a_pair[1:], time * start, time.copy()
    np.copyto(begin[1:], time[:-1], where=follows & ~start[1:])
    np.copyto(end[:-1], time[1:], where=paired[:-1])
    # AMD's decoder makes up a start at time 0, of no kernel, for a wave that was already running.
    started = start & ((time > 0) | (kernel > 0))
    waves = Waves(wave_slot, begin, end, kernel, started, paired | ~start, np.full(len(time), NOT_RESUMED))
    rows = (~ends_a_pair[:-1]).nonzero()[0]
    return waves.take(rows[np.lexsort((begin[rows], wave_slot[rows]))])


def _se_events(listed: list[dict[str, Any]], entries: dict[int, Pc]) -> SeEvents:
    others = [(int(event["time"]), int(event["type"])) for event in listed if event["kind"] == "event"]
    times, types = np.array(others, np.int64).reshape(-1, 2).T
    launches = [_launch(event, entries) for event in listed if event["kind"] == "dispatch"]
    within(np.array([*times, *(launch.time for launch in launches)], np.int64), 0, limits.CYCLE, "time")
    return SeEvents(events_of(times, types) + launches, launches, np.sort(times[types == EventType.PACKET_LOSS]))


def _launch(event: dict[str, Any], entries: dict[int, Pc]) -> Event:
    if (entry := event.get("entry_point")) and "kernel_id" in event:
        entries[int(event["kernel_id"])] = Pc(int(entry["code_object_id"]), int(entry["address"]))
    args: dict[str, int | str] = {"kernel": str(event.get("kernel_name", ""))}
    args |= {ours: int(event[key]) for key, ours in _RESOURCES.items() if key in event}
    if "thread_dim_x" in event:
        args["workgroup_size"] = (
            int(event["thread_dim_x"]) * int(event.get("thread_dim_y", 1)) * int(event.get("thread_dim_z", 1))
        )
    return Event(int(event["time"]), "dispatch", args)


_RESOURCES = {"vgprs": "vgprs", "sgprs": "sgprs", "lds_size": "lds_bytes"}
