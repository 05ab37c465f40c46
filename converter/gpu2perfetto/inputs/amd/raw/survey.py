"""A first, quick pass over a stream, for what the whole capture has to know."""

from dataclasses import dataclass, replace

import numpy as np

from gpu2perfetto.common.errors import InputError
from gpu2perfetto.inputs.amd.addresses import CodeLoad
from gpu2perfetto.inputs.amd.kernels import with_launch
from gpu2perfetto.inputs.amd.se_records import summary_of
from gpu2perfetto.inputs.amd.sqtt import stream
from gpu2perfetto.inputs.amd.sqtt.instrumentation import read_instrumentation
from gpu2perfetto.inputs.amd.sqtt.layout import Dialect, bit_fields, parse_word
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model import chips
from gpu2perfetto.model.capture import Capture, SeSummary
from gpu2perfetto.model.se_trace import NOT_RESUMED, Waves
from gpu2perfetto.model.table import Ints

RSRC1 = bit_fields(32, vgprs=(5, 0), sgprs=(9, 7))
RSRC2 = bit_fields(32, scratch=0, lds=(23, 15))


@dataclass(eq=False)
class Addresses:
    """Addresses in the GPU's memory, each with a time at which it was used."""

    address: Ints
    time: Ints


@dataclass(eq=False)
class StreamSurvey:
    """What the first pass finds in a stream.

    `starts` are the entry addresses of all waves, and `targets` those at which traced waves entered code.
    """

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
    summary = replace(summary, instructions=decoded.tokens.instructions, words=decoded.tokens.words)
    starts = _distinct(lifetimes["address"], lifetimes["begin"], packets.loads)
    entered = _distinct(targets["address"], targets["time"], packets.loads)
    return StreamSurvey(file, decoded.dialect, summary, packets.loads, packets.realtime_hz, starts, entered, launches)


def completed(capture: Capture, streams: dict[int, File]) -> Capture:
    """Add to a decoded capture what its folder leaves out and its streams have: clock samples, and the launch."""
    lacks_clock = not any(len(summary.realtime) for summary in capture.summaries)
    summaries, resources = list(capture.summaries), capture.resources
    for position, summary in enumerate(summaries if lacks_clock else summaries[:1]):
        try:
            if lacks_clock:
                surveyed = survey(streams[summary.se], summary.se)
                clocks, launches = surveyed.summary, surveyed.launches
                summaries[position] = replace(summary, realtime=clocks.realtime, launch=clocks.launch)
            else:
                launches = stream.first_launches(streams[summary.se])
        except (KeyError, InputError):
            continue
        if len(launches["time"]):
            resources = with_launch(capture.resources, launch_resources(launches, 0, capture.gpu.name))
    return replace(capture, summaries=summaries, resources=resources)


def _distinct(address: Ints, time: Ints, loads: list[CodeLoad]) -> Addresses:
    """Return each address once, for each stretch of time in which the same objects are loaded."""
    stretch = np.searchsorted(sorted({load.time for load in loads}), time, "right")
    first = np.unique((address % 2**48) << 15 | stretch % 2**15, return_index=True)[1]
    return Addresses(address[first], time[first])


def waves_of(lifetimes: dict[str, Ints], kernel: Ints) -> tuple[Waves, Ints]:
    """Return the waves in the model's order, and the row there of each lifetime."""
    order = np.lexsort((lifetimes["begin"], lifetimes["wave_slot"]))
    row = np.empty_like(order)
    row[order] = np.arange(len(order))
    resumes = np.where(lifetimes["resumes"] > NOT_RESUMED, row[lifetimes["resumes"].clip(0)], lifetimes["resumes"])
    flags = lifetimes["started"] > 0, lifetimes["finished"] > 0
    return Waves(lifetimes["wave_slot"], lifetimes["begin"], lifetimes["end"], kernel, *flags, resumes).take(order), row


def launch_resources(launches: dict[str, Ints], row: int, chip_name: str) -> dict[str, int]:
    """Read the resources in a launch's registers. LDS stays in blocks if the chip, and so their size, is not known."""
    threads, word1, word2 = (int(launches[column][row]) for column in ("threads", "rsrc1", "rsrc2"))
    if threads <= 0:
        return {}
    rsrc1, rsrc2, chip = parse_word(RSRC1, word1), parse_word(RSRC2, word2), chips.chip_named(chip_name)
    resources = {"workgroup_size": threads, "vgprs": chip.vgprs_in_blocks(rsrc1.vgprs + 1)}
    if chip.sgprs:
        resources["sgprs"] = (rsrc1.sgprs + 1) * chips.SGPR_GRANULE
    if chip.lds_block or not rsrc2.lds:
        return resources | {"lds_bytes": rsrc2.lds * chip.lds_block}
    return resources | {"lds_blocks": rsrc2.lds}
