"""A first, quick pass over a stream, for what the whole capture has to know."""

from dataclasses import dataclass, replace

import numpy as np

from gpu2perfetto.errors import InputError
from gpu2perfetto.inputs.amd.addresses import CodeLoad
from gpu2perfetto.inputs.amd.se_records import summary_of
from gpu2perfetto.inputs.amd.sqtt import stream
from gpu2perfetto.inputs.amd.sqtt.instrumentation import read_instrumentation
from gpu2perfetto.inputs.amd.sqtt.layout import Dialect, bit_fields, parse_word
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.capture import Capture, SeSummary
from gpu2perfetto.model.se_trace import NOT_RESUMED, Waves
from gpu2perfetto.model.table import Ints

RSRC1 = bit_fields(32, vgprs=(5, 0), sgprs=(9, 7))
RSRC2 = bit_fields(32, scratch=0, lds=(23, 15))
VGPR_BLOCK, SGPR_BLOCK = 8, 16
LDS_BLOCKS = {"gfx950": 1280, "mi400": 1024}
LDS_BLOCK = 512


@dataclass(frozen=True)
class Addresses:
    address: Ints
    time: Ints


@dataclass(frozen=True)
class StreamSurvey:
    """`starts` are the entry addresses of all waves, and `targets` those at which traced waves entered code."""

    file: File
    dialect: Dialect
    summary: SeSummary
    loads: list[CodeLoad]
    realtime_hz: int
    starts: Addresses
    targets: Addresses
    launches: dict[str, Ints]


def survey(file: File, se: int) -> StreamSurvey:
    decoded = stream.survey(file)
    records = decoded.records
    lifetimes, targets, launches = records.lifetimes.drain(), records.targets.drain(), records.launches.drain()
    packets = read_instrumentation(records.userdata.drain())
    samples = np.column_stack(list(records.realtime.drain().values()))
    realtime = np.array(packets.realtime, np.int64) if packets.realtime else samples
    waves, _ = waves_of(lifetimes, np.zeros(len(lifetimes["wave_slot"]), np.int64))
    summary = summary_of(se, waves, int(launches["time"][0]) if len(launches["time"]) else None, realtime)
    starts = _distinct(lifetimes["address"], lifetimes["begin"], packets.loads)
    entered = _distinct(targets["address"], targets["time"], packets.loads)
    return StreamSurvey(file, decoded.dialect, summary, packets.loads, packets.realtime_hz, starts, entered, launches)


def completed(capture: Capture, streams: dict[int, File]) -> Capture:
    """A decoded capture, with what its folder leaves out and its streams have: clock samples, and the launch."""
    unaligned = len(capture.summaries) > 1 and not any(len(summary.realtime) for summary in capture.summaries)
    summaries, resources = list(capture.summaries), capture.resources
    for position, summary in enumerate(summaries if unaligned else summaries[:1]):
        try:
            found = survey(streams[summary.se], summary.se)
        except (KeyError, InputError):
            continue
        if unaligned:
            summaries[position] = replace(summary, realtime=found.summary.realtime, launch=found.summary.launch)
        if len(found.launches["time"]):
            resources = capture.resources | launch_resources(found.launches, 0, found.dialect, capture.gpu.name)
    return replace(capture, summaries=summaries, resources=resources)


def _distinct(address: Ints, time: Ints, loads: list[CodeLoad]) -> Addresses:
    """Each address once, for each stretch of time in which the same objects are loaded."""
    stretch = np.searchsorted(sorted({load.time for load in loads}), time, "right")
    first = np.unique((address % 2**48) << 15 | stretch % 2**15, return_index=True)[1]
    return Addresses(address[first], time[first])


def waves_of(lifetimes: dict[str, Ints], kernel: Ints) -> tuple[Waves, Ints]:
    """The waves in the model's order, and the row there of each lifetime."""
    order = np.lexsort((lifetimes["begin"], lifetimes["wave_slot"]))
    row = np.empty_like(order)
    row[order] = np.arange(len(order))
    resumes = np.where(lifetimes["resumes"] > NOT_RESUMED, row[lifetimes["resumes"].clip(0)], lifetimes["resumes"])
    flags = lifetimes["started"] > 0, lifetimes["finished"] > 0
    return Waves(lifetimes["wave_slot"], lifetimes["begin"], lifetimes["end"], kernel, *flags, resumes).take(order), row


def launch_resources(launches: dict[str, Ints], row: int, dialect: Dialect, chip: str) -> dict[str, int]:
    """What a launch's registers say. gfx9 chips count LDS in different blocks, so that needs the chip's name."""
    threads, word1, word2 = (int(launches[column][row]) for column in ("threads", "rsrc1", "rsrc2"))
    if not threads > 0:
        return {}
    rsrc1, rsrc2 = parse_word(RSRC1, word1), parse_word(RSRC2, word2)
    resources = {"workgroup_size": threads, "vgprs": (rsrc1.vgprs + 1) * VGPR_BLOCK * (1 + (dialect.name == "mi400"))}
    if dialect.generation == 9:
        resources["sgprs"] = (rsrc1.sgprs + 1) * SGPR_BLOCK
    if chip != "gfx9" or not rsrc2.lds:
        resources["lds_bytes"] = rsrc2.lds * LDS_BLOCKS.get(chip, LDS_BLOCKS.get(dialect.name, LDS_BLOCK))
    return resources
