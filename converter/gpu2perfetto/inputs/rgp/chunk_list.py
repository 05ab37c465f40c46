"""Reads the chunk list. A chunk that is damaged is left out, and a file that is cut short keeps its whole chunks."""

from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.rgp import chunk_layout as layout
from gpu2perfetto.inputs.rgp.chunk_layout import ChunkType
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
from gpu2perfetto.inputs.rgp.counters import read_named_counters
from gpu2perfetto.inputs.rgp.parts import part_of

MAJOR_VERSION = 1
HEADER_BYTES = layout.CHUNK_HEADER.sizeof()
TABLE_BYTES = layout.TABLE.sizeof()
ELF_MAGIC = b"\x7fELF"
MOST_PADDING, MOST_UNPADDED = 3, 100  # bytes after one ELF file, and files that may lack them


class ListedChunk(NamedTuple):
    """Where a chunk lies, with its header. `number` is its index among the chunks of its type."""

    type: int
    number: int
    offset: int
    size: int


def read_chunk_list(file: File) -> RgpContents:
    with file.open() as stream:
        return _ChunkList(file, stream).read()


class _ChunkList:
    """A chunk list that is being read. Writers differ in the order of their chunks."""

    def __init__(self, file: File, stream: BinaryIO) -> None:
        self._file, self._stream, self._contents = file, stream, RgpContents(file)
        self._descriptions: dict[int, ListedChunk] = {}
        self._cpu_hz = 10**9

    def read(self) -> RgpContents:
        readers: dict[int, Callable[[ListedChunk], None]] = {
            ChunkType.CPU: self._cpu,
            ChunkType.GPU: self._gpu,
            ChunkType.API: self._api,
            ChunkType.STREAM_DESCRIPTION: self._description,
            ChunkType.STREAM_DATA: self._data,
            ChunkType.CODE_OBJECTS: self._code_objects,
            ChunkType.LOAD_EVENTS: self._load_events,
            ChunkType.PIPELINES: self._pipelines,
            ChunkType.QUEUE_EVENTS: self._queue_events,
            ChunkType.CLOCK_PAIR: self._clock_pair,
            ChunkType.NAMED_COUNTERS: self._named_counters,
        }
        chunks = [chunk for chunk in self._walk() if chunk.type in ChunkType.__members__.values()]
        for chunk_type, reader in readers.items():
            for chunk in (chunk for chunk in chunks if chunk.type == chunk_type):
                try:
                    reader(chunk)
                except DamagedChunk as damage:
                    name = ChunkType(chunk_type).name.lower().replace("_", " ")
                    self._contents.leave_out(f"has a damaged chunk of {name} at byte {chunk.offset:,}: {damage}")
        self._contents.has_raw_counters = any(chunk.type == ChunkType.RAW_COUNTERS for chunk in chunks)
        return self._contents

    def _walk(self) -> Iterator[ListedChunk]:
        total, head = self._file.size, self._bytes(0, layout.FILE_HEADER.sizeof())
        if len(head) < layout.FILE_HEADER.sizeof():
            raise self._file.error(f"is cut short: it has {total} of a header's {layout.FILE_HEADER.sizeof()} bytes")
        header = layout.FILE_HEADER.parse(head)
        if header.major != MAJOR_VERSION:
            raise self._file.error(f"is an .rgp file of version {header.major}, and only version 1 is known")
        offset = header.first_chunk
        while offset < total:
            chunk = parse(layout.CHUNK_HEADER, self._bytes(offset, HEADER_BYTES))
            if offset + max(chunk.size, HEADER_BYTES) > total:
                cause = f"is cut short in the chunk at byte {offset:,}; only the whole chunks before it are used"
                return self._contents.leave_out(cause, "cut_short")
            if chunk.size < HEADER_BYTES:
                cause = f"is damaged at byte {offset:,}, where a chunk claims to have {chunk.size:,} bytes"
                return self._contents.leave_out(f"{cause}; only the chunks before it are used", "damaged_file")
            yield ListedChunk(chunk.type, chunk["index"], offset, chunk.size)
            offset = (
                self._after_code(offset, chunk.size) if chunk.type == ChunkType.CODE_OBJECTS else offset + chunk.size
            )

    def _after_code(self, offset: int, size: int) -> int:
        """Find where the chunk after the code objects begins. It is a table that states its own offset.

        tinygrad counts the padding of each ELF file but does not write it, so that can be a few bytes early.
        """
        count = parse(layout.TABLE, self._bytes(offset, TABLE_BYTES))["count"]
        earliest = offset + max(HEADER_BYTES, size - MOST_PADDING * min(count, MOST_UNPADDED))
        starts = range(offset + size, earliest - 1, -1)
        return next((at for at in starts if self._is_table(at)), offset + size)

    def _is_table(self, offset: int) -> bool:
        return bool(parse(layout.TABLE, self._bytes(offset, TABLE_BYTES)).file_offset == offset)

    def _bytes(self, offset: int, size: int) -> bytes:
        self._stream.seek(offset)
        return self._stream.read(size)

    def _whole(self, chunk: ListedChunk) -> bytes:
        return self._bytes(chunk.offset, chunk.size)

    def _head(self, chunk: ListedChunk, head_layout: Any) -> Any:
        return parse(head_layout, self._bytes(chunk.offset, min(chunk.size, head_layout.sizeof())))

    def _rows(self, chunk: ListedChunk, row_layout: Any) -> Iterator[Any]:
        table = self._head(chunk, layout.TABLE)
        return parse_rows(row_layout, self._whole(chunk)[TABLE_BYTES:], table["count"], table.record_size)

    def _host_ns(self, cpu_time: int) -> int:
        return cpu_time * 10**9 // self._cpu_hz

    def _cpu(self, chunk: ListedChunk) -> None:
        self._cpu_hz = self._head(chunk, layout.CPU).timestamp_hz or self._cpu_hz

    def _gpu(self, chunk: ListedChunk) -> None:
        gpu = self._head(chunk, layout.GPU)
        self._contents.device = Device(
            text_of(gpu.name), None, gpu.ticks_per_second, gpu.rated_hz, gpu.wave_slots, gpu.ses, gpu.cus_per_se
        )

    def _api(self, chunk: ListedChunk) -> None:
        self._contents.api = layout.APIS.get(self._head(chunk, layout.API).api, Api.OTHER)

    def _description(self, chunk: ListedChunk) -> None:
        self._descriptions[chunk.number] = chunk

    def _data(self, chunk: ListedChunk) -> None:
        """Add a stream. Its tokens are taken from after the head, whose 32-bit offset cannot span a large file."""
        if chunk.number not in self._descriptions:
            raise DamagedChunk("no chunk describes it")
        described = self._head(self._descriptions[chunk.number], layout.STREAM_DESCRIPTION)
        length, start = self._head(chunk, layout.STREAM_DATA).length, layout.STREAM_DATA.sizeof()
        if start + length > chunk.size:
            raise DamagedChunk(f"it has {chunk.size:,} bytes, too few for a stream of {length:,}")
        tokens = part_of(self._file, f"SE {described.se}", chunk.offset + start, length)
        self._contents.streams.append(StreamChunk(described.se, described.format, described.cu, tokens))

    def _code_objects(self, chunk: ListedChunk) -> None:
        offset, end, prefix = chunk.offset + TABLE_BYTES, chunk.offset + chunk.size, layout.CODE_OBJECT.sizeof()
        for number in range(1, self._head(chunk, layout.TABLE)["count"] + 1):
            length = parse(layout.CODE_OBJECT, self._bytes(offset, prefix)).length
            if not length or offset + prefix + length > end:
                raise DamagedChunk(f"code object {number:,} does not fit in it")
            elf = part_of(self._file, f"ELF file {number}", offset + prefix, length)
            self._contents.code.append(CodeChunk(elf, None))
            offset += prefix + length
            early = self._bytes(offset + prefix - MOST_PADDING, MOST_PADDING + len(ELF_MAGIC)).find(ELF_MAGIC)
            offset -= MOST_PADDING - early if early >= 0 else 0

    def _load_events(self, chunk: ListedChunk) -> None:
        for row in self._rows(chunk, layout.LOAD_EVENT):
            self._contents.loads.append(LoadEvent(bool(row.unload), row.address, row.hash, self._host_ns(row.cpu_time)))

    def _pipelines(self, chunk: ListedChunk) -> None:
        for row in self._rows(chunk, layout.PIPELINE):
            self._contents.pipelines[row.hash] = PipelineName(row.api_hash, text_of(row.name))

    def _queue_events(self, chunk: ListedChunk) -> None:
        tables, body = self._head(chunk, layout.QUEUE_TABLES), self._whole(chunk)[layout.QUEUE_TABLES.sizeof() :]
        types = dict(enumerate(queue.type for queue in parse_rows(layout.QUEUE, body, tables.queues)))
        for row in parse_rows(layout.QUEUE_EVENT, body[tables.queue_bytes :], tables.events):
            queue, ticks = queue_name(row.queue, types.get(row.queue, 0)), (row.begin_tick, row.end_tick)
            self._contents.add_queue_event(row.kind, queue, row.frame, self._host_ns(row.cpu_time), ticks)

    def _clock_pair(self, chunk: ListedChunk) -> None:
        pair = self._head(chunk, layout.CLOCK_PAIR)
        self._contents.add_clock_pair(self._host_ns(pair.cpu_time), pair.tick)

    def _named_counters(self, chunk: ListedChunk) -> None:
        self._contents.sample_ticks, self._contents.counters = read_named_counters(self._whole(chunk))
