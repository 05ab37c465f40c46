"""What an .rgp file holds, whichever container it is in, and how the records of both are declared and read."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
from construct import Bytes, Default, Padding, Struct

from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.rgp.parts import FilePart
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.recording import ClockPair, QueueEvent, SampledCounter
from gpu2perfetto.model.table import Ints

QUEUE_TYPES = {1: "Graphics", 2: "Compute", 3: "Copy"}
QUEUE_EVENTS = {0: "command buffer", 1: "signal semaphore", 2: "wait for semaphore", 3: "present"}
LATEST_TIME = 2**60  # no clock has run this long, so a later value is damage


class Api(StrEnum):
    """The programming interface that was recorded. It decides what the numbers in markers mean."""

    VULKAN = "Vulkan"
    DIRECT3D = "Direct3D"
    OPENCL = "OpenCL"
    HIP = "HIP"
    OTHER = "other"


class Device(NamedTuple):
    """The GPU as the file describes it. `target` is the chip, if the file says. A number that is not known is 0."""

    product: str = ""
    target: str | None = None
    ticks_per_second: int = 0
    rated_hz: int = 0
    wave_slots: int = 0
    ses: int = 0
    cus_per_se: int = 0


class StreamChunk(NamedTuple):
    """The tokens of one SE. `format` is the file's number for their generation, and `cu` the traced CU."""

    se: int
    format: int
    cu: int
    tokens: FilePart


class CodeChunk(NamedTuple):
    """An ELF file, with its hash if the container states it."""

    elf: File
    hash: bytes | None


class LoadEvent(NamedTuple):
    """The load or the unload of a code object."""

    unload: bool
    address: int
    hash: bytes
    host_ns: int


class PipelineName(NamedTuple):
    """What the application knows a code object by. `name` is usually empty."""

    api_hash: int
    name: str


@dataclass
class RgpContents:
    """The chunks of one file. Streams and code objects stay in the file until they are used."""

    file: File
    device: Device = field(default_factory=Device)
    api: Api = Api.OTHER
    streams: list[StreamChunk] = field(default_factory=list)
    code: list[CodeChunk] = field(default_factory=list)
    loads: list[LoadEvent] = field(default_factory=list)
    pipelines: dict[bytes, PipelineName] = field(default_factory=dict)  # by the code object's hash
    queue_events: list[QueueEvent] = field(default_factory=list)
    clock_pairs: list[ClockPair] = field(default_factory=list)
    sample_ticks: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    counters: list[SampledCounter] = field(default_factory=list)
    has_raw_counters: bool = False
    problems: list[LocatedProblem] = field(default_factory=list)

    def add_clock_pair(self, host_ns: int, tick: int) -> None:
        """Add the pair, unless it is the zeros of a writer that has no clocks."""
        if known_time(host_ns) and known_time(tick):
            self.clock_pairs.append(ClockPair(host_ns, tick))

    def add_queue_event(self, kind: int, queue: str, frame: int, host_ns: int, ticks: tuple[int, int]) -> None:
        name = QUEUE_EVENTS.get(kind, f"queue event {kind}")
        begin, end = known_time(ticks[0]), known_time(ticks[1]) if name == "command buffer" else None
        self.queue_events.append(QueueEvent(name, queue, frame, known_time(host_ns), begin, end))

    def leave_out(self, cause: str, kind: str = "damaged_record") -> None:
        self.problems.append(LocatedProblem(kind, cause, self.file.name))


def known_time(value: int) -> int | None:
    return value if 0 < value < LATEST_TIME else None


def queue_name(index: int, queue_type: int) -> str:
    return f"{QUEUE_TYPES[queue_type]} queue {index}" if queue_type in QUEUE_TYPES else f"Queue {index}"


class DamagedChunk(Exception):
    """A chunk contradicts its own size. The message says how, and the chunk is left out."""


def record(size: int, /, **fields: tuple[int, Any]) -> Any:
    """A Struct of `size` bytes, from each field's offset and type. A field that is not given is built as zeros."""
    parts, at = [], 0
    for name, (offset, layout) in fields.items():
        zero = bytes(layout.sizeof()) if isinstance(layout, Bytes) else 0
        parts += [Padding(offset - at)] * (offset > at) + [name / Default(layout, zero)]
        at = offset + layout.sizeof()
    return Struct(*parts, Padding(size - at))


def parse(layout: Any, data: bytes | memoryview) -> Any:
    """Parse one record. Older writers have shorter records, whose missing fields read as zeros."""
    size = layout.sizeof()
    return layout.parse(bytes(data[:size]).ljust(size, b"\0"))


def parse_rows(layout: Any, data: bytes | memoryview, count: int, stride: int | None = None) -> Iterator[Any]:
    """Parse `count` records from the start of `data`, which are `stride` bytes apart."""
    size = layout.sizeof()
    stride = size if stride is None else stride
    if count and stride < size:
        raise DamagedChunk(f"its records have {stride} bytes, and need {size}")
    if count * stride > len(data):
        raise DamagedChunk(f"its {count:,} records need {count * stride:,} bytes, and it has {len(data):,}")
    return (layout.parse(data[row * stride : row * stride + size]) for row in range(count))


def text_of(field: bytes | memoryview) -> str:
    return bytes(field).partition(b"\0")[0].decode(errors="replace")
