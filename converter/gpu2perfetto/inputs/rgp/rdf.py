"""Reads a profile from an RDF file. Its index comes last, so nothing can be kept of one that is cut short."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from gpu2perfetto.common.errors import InputError
from gpu2perfetto.common.text import one_line
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.rgp import rdf_layout as layout
from gpu2perfetto.inputs.rgp.contents import (
    Api,
    CodeChunk,
    DamagedChunk,
    Device,
    LoadEvent,
    PipelineName,
    RgpContents,
    StreamChunk,
    parse,
    parse_rows,
    queue_name,
    text_of,
)
from gpu2perfetto.inputs.rgp.counters import (
    UNITS,
    CounterReader,
    Described,
    in_groups,
    sampled_counter,
    with_components,
)
from gpu2perfetto.inputs.rgp.parts import FilePart, part_of
from gpu2perfetto.model.recording import SampledCounter

STREAM = "SqttData"
# What the files of AMD's other tools are, by a chunk that they have. The first that fits decides.
OTHER_TOOLS = {
    "RmtData": "a memory trace of Radeon Memory Visualizer",
    "RawAccelStruc": "a scene of Radeon Raytracing Analyzer",
    "RawAccelStruct": "a scene of Radeon Raytracing Analyzer",
    "DDEvent": "a crash dump of Radeon GPU Detective",
}
MOST_CHUNKS_NAMED = 8
_CPU_RATE = re.compile(rb'"cpuTimeClockFreq"\s*:\s*([1-9]\d{0,17})')


def read_rdf(file: File) -> RgpContents:
    entries = _index(file)
    if STREAM not in entries:
        raise file.error(_what_it_is(list(entries)))
    return _Rdf(file, entries).read()


def _index(file: File) -> dict[str, list[Any]]:
    """The entries of the index, by the names of their chunks."""
    header, total = parse(layout.FILE_HEADER, file.head), file.size
    if total >= layout.FILE_HEADER.sizeof() and header.version != layout.VERSION:
        raise file.error(f"is an RDF file of version {header.version}, and only version {layout.VERSION} is known")
    start, size = header.index_offset, header.index_size
    if start < layout.FILE_HEADER.sizeof() or size < 0 or start + size > total:
        raise file.error(
            f"is cut short or damaged: its {total:,} bytes lack the index, without which no chunk is found"
        )
    entries = defaultdict(list)
    index = part_of(file, "index", start, size).read()
    for entry in parse_rows(layout.INDEX_ENTRY, index, size // layout.INDEX_ENTRY.sizeof()):
        entries[text_of(entry.name)].append(entry)
    return dict(entries)


def _what_it_is(names: list[str]) -> str:
    if known := next((what for name, what in OTHER_TOOLS.items() if name in names), None):
        return f"is {known}, which holds no thread trace; record a profile for Radeon GPU Profiler"
    chunks = ", ".join(one_line(name) for name in names[:MOST_CHUNKS_NAMED]) or "none"
    more = " and others" if len(names) > MOST_CHUNKS_NAMED else ""
    return f"is an RDF file of an AMD tool, but holds no thread trace; its chunks are: {chunks}{more}"


class _Rdf:
    """An RDF file that is being read. Of several GPUs, the one with the first stream is taken."""

    def __init__(self, file: File, entries: dict[str, list[Any]]) -> None:
        self._file, self._total, self._entries, self._contents = file, file.size, entries, RgpContents(file)
        self._gpu: int | None = None
        self._cpu_hz = 10**9
        self._queues: dict[int, str] = {}
        self._counters: dict[int, tuple[SampledCounter, list[int]]] = {}
        self._groups: list[Described] = []

    def read(self) -> RgpContents:
        readers: dict[str, Callable[[Any], None]] = {
            STREAM: self._stream,
            "SystemInfo": self._system,
            "AsicInfo": self._device,
            "ApiInfo": self._api,
            "CodeObject": self._code_object,
            "COLoadEvent": self._load_events,
            "PsoCorrelation": self._pipelines,
            "COCorrelation": self._pipeline_parts,
            "ClockCalibration": self._clock_pair,
            "QueueInfo": self._queue,
            "QueueEvent": self._queue_event,
            "SpmSession": self._sample_ticks,
            "DerivedSpmCtr": self._counter,
            "DerivedSpmGroup": self._group,
            "TraceError": self._trace_error,
        }
        for name, reader in readers.items():
            for entry in self._entries.get(name, []):
                try:
                    reader(entry)
                except (DamagedChunk, InputError) as damage:
                    cause = damage.cause if isinstance(damage, InputError) else str(damage)
                    self._contents.leave_out(f"has a damaged {name} chunk at byte {entry.data_offset:,}: {cause}")
        self._join_counters()
        self._contents.has_raw_counters = "SpmCounterData" in self._entries
        return self._contents

    def _part(self, what: str, offset: int, size: int, compression: int = layout.STORED) -> FilePart:
        if size and offset + size > self._total:
            raise DamagedChunk(f"it ends at byte {offset + size:,} of {self._total:,}")
        if compression not in (layout.STORED, layout.ZSTANDARD):
            raise DamagedChunk(f"its compression, number {compression}, is not known")
        return part_of(self._file, what, offset if size else 0, size, compression == layout.ZSTANDARD)

    def _header(self, entry: Any, header_layout: Any) -> Any:
        size = min(entry.header_size, header_layout.sizeof())
        return parse(header_layout, self._part("header", entry.header_offset, size).read())

    def _data(self, entry: Any, what: str = "chunk") -> FilePart:
        return self._part(what, entry.data_offset, entry.data_size, entry.compression)

    def _rows(self, entry: Any, row_layout: Any) -> list[Any]:
        return list(parse_rows(row_layout, self._data(entry).read(), self._header(entry, layout.COUNT)["count"]))

    def _is_other_gpu(self, record: Any) -> bool:
        """Whether a record is of another GPU than the first stream. Writers leave the location 0 in some chunks."""
        return bool(record.gpu and self._gpu and record.gpu != self._gpu)

    def _host_ns(self, cpu_time: int) -> int:
        return cpu_time * 10**9 // self._cpu_hz

    def _stream(self, entry: Any) -> None:
        header = self._header(entry, layout.SQTT_DATA)
        if self._is_other_gpu(header):
            cause = f"has a stream of a second GPU, SE {header.se}, which is left out"
            return self._contents.leave_out(cause, "unusable_file")
        self._gpu = self._gpu or header.gpu
        tokens = self._data(entry, f"SE {header.se}")
        self._contents.streams.append(StreamChunk(header.se, header.format, header.cu, tokens))
        if 0 < header.buffer_size <= (entry.unpacked_size or entry.data_size):
            cause = (
                f"the stream of SE {header.se} fills its buffer, so it probably ends early; record with a larger one"
            )
            self._contents.leave_out(cause, "cut_short")

    def _system(self, entry: Any) -> None:
        if rate := _CPU_RATE.search(self._data(entry).read()):
            self._cpu_hz = int(rate[1])

    def _device(self, entry: Any) -> None:
        gpu = parse(layout.ASIC_INFO, self._data(entry).read())
        if not self._is_other_gpu(gpu):
            target = f"gfx{gpu.major}{gpu.minor}{gpu.stepping:x}" if gpu.major else None
            self._contents.device = Device(
                text_of(gpu.name), target, gpu.ticks_per_second, gpu.rated_hz, gpu.wave_slots, gpu.ses, gpu.cus_per_se
            )

    def _api(self, entry: Any) -> None:
        self._contents.api = layout.APIS.get(parse(layout.API_INFO, self._data(entry).read()).api, Api.OTHER)

    def _code_object(self, entry: Any) -> None:
        elf = self._data(entry, f"ELF file {len(self._contents.code) + 1}")
        self._contents.code.append(CodeChunk(elf, self._header(entry, layout.CODE_OBJECT).hash))

    def _load_events(self, entry: Any) -> None:
        for row in self._rows(entry, layout.LOAD_EVENT):
            if not self._is_other_gpu(row):
                load = LoadEvent(bool(row.unload), row.address, row.hash, self._host_ns(row.cpu_time))
                self._contents.loads.append(load)

    def _pipelines(self, entry: Any) -> None:
        for row in self._rows(entry, layout.PIPELINE):
            self._contents.pipelines[row.hash] = PipelineName(row.api_hash, text_of(row.name))

    def _pipeline_parts(self, entry: Any) -> None:
        """Give each code object of a pipeline that has several the pipeline's name."""
        pipelines = self._contents.pipelines
        for row in self._rows(entry, layout.PIPELINE_PART):
            if row.pipeline_hash in pipelines:
                pipelines.setdefault(row.hash, pipelines[row.pipeline_hash])

    def _clock_pair(self, entry: Any) -> None:
        if not self._is_other_gpu(pair := parse(layout.CLOCK_PAIR, self._data(entry).read())):
            self._contents.add_clock_pair(self._host_ns(pair.cpu_time), pair.tick)

    def _queue(self, entry: Any) -> None:
        queue = parse(layout.QUEUE, self._data(entry).read())
        self._queues.setdefault(queue.handle, queue_name(len(self._queues), queue.type))

    def _queue_event(self, entry: Any) -> None:
        if not self._is_other_gpu(event := parse(layout.QUEUE_EVENT, self._data(entry).read())):
            queue = self._queues.setdefault(event.queue, queue_name(len(self._queues), 0))
            ticks = event.begin_tick, event.end_tick
            self._contents.add_queue_event(event.kind, queue, event.frame, self._host_ns(event.cpu_time), ticks)

    def _sample_ticks(self, entry: Any) -> None:
        if not self._is_other_gpu(header := self._header(entry, layout.SPM_SESSION)):
            self._contents.sample_ticks = CounterReader(self._data(entry).read()).ticks(header.samples)

    def _counter(self, entry: Any) -> None:
        header, samples = self._header(entry, layout.DERIVED_COUNTER), len(self._contents.sample_ticks)
        if samples:
            reader = CounterReader(self._data(entry).read())
            values, members = reader.values(samples), reader.indices(header.members)
            texts = reader.text(header.name_bytes), reader.text(header.description_bytes)
            described = Described(*texts, UNITS.get(header.unit), members)
            self._counters[header["index"]] = sampled_counter(described, values), members

    def _group(self, entry: Any) -> None:
        header, reader = self._header(entry, layout.DERIVED_GROUP), CounterReader(self._data(entry).read())
        members = reader.indices(header.members)
        self._groups.append(Described(reader.text(header.name_bytes), "", None, members))

    def _join_counters(self) -> None:
        """Give the counters their components. Those are stored alike, but are another's member and in no group."""
        everything = {index: counter for index, (counter, _) in self._counters.items()}
        components = {index for _, members in self._counters.values() for index in members}
        components -= {index for group in self._groups for index in group.members}
        joined = {}
        for index, (counter, members) in sorted(self._counters.items()):
            if index not in components:
                joined[index] = with_components(
                    counter, members if everything.keys() >= set(members) else [], everything
                )
        self._contents.counters = in_groups(joined, self._groups)

    def _trace_error(self, entry: Any) -> None:
        chunk = one_line(text_of(self._header(entry, layout.TRACE_ERROR).chunk))
        self._contents.leave_out(f"says that the driver failed to record its {chunk} chunk")
