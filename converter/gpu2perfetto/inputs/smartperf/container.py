"""Walks the blocks and records of an htrace file."""

from collections import Counter
from collections.abc import Collection, Generator, Iterator

from google.protobuf.message import DecodeError

from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.protobuf_fields import DELIMITED, Fields
from gpu2perfetto.inputs.smartperf import MAGIC, layout
from gpu2perfetto.inputs.smartperf.schemas.plugin_data_pb2 import ProfilerPluginData
from gpu2perfetto.inputs.wrappers import Stream
from gpu2perfetto.model.problems import LocatedProblem

NAME = ProfilerPluginData.NAME_FIELD_NUMBER
DATA = ProfilerPluginData.DATA_FIELD_NUMBER
SIZE_BYTES = layout.RECORD_SIZE.sizeof()
LONGEST_MESSAGE = 2**31 - 1  # protobuf's own bound


class Container:
    """One htrace file, read block by block.

    `held` counts each plugin's messages, and `snapshot` is the first (boottime, realtime) of a header.
    """

    def __init__(self, file: File) -> None:
        self.held: Counter[str] = Counter()
        self.snapshot: tuple[int, int] | None = None
        self._losses: Counter[tuple[str, str]] = Counter()
        self._file = file
        self._stream = Stream(file)

    def messages(self, wanted: Collection[str]) -> Iterator[tuple[str, bytes]]:
        """Yield the payloads of the wanted plugins, each with its plugin's name."""
        stream = self._stream
        while ahead := stream.peek(layout.HEADER_BYTES):
            if not ahead.startswith(MAGIC[: len(ahead)]):
                self._lost("damaged_file", f"has no block header at byte {stream.offset:,}; the rest is left out")
                break
            if len(ahead) < layout.HEADER_BYTES:
                self._lost("cut_short", f"is cut short in the block header at byte {stream.offset:,}")
                break
            yield from self._block(wanted)
        if stream.damage:
            self._lost("damaged_file", stream.damage)

    def _block(self, wanted: Collection[str]) -> Iterator[tuple[str, bytes]]:
        stream = self._stream
        header = layout.HEADER.parse(stream.take(layout.HEADER_BYTES))
        if header.boottime and header.realtime and not self.snapshot:
            self.snapshot = header.boottime, header.realtime
        end = stream.offset + header.length - layout.HEADER_BYTES
        if header.data_type == layout.RECORDS and end <= stream.offset:
            yield from self._interrupted(wanted)
        elif header.data_type == layout.RECORDS:
            while stream.offset < end and (yield from self._record(wanted, end - stream.offset)):
                pass
        else:
            plugin = _owner(header.data_type, header.standalone_plugin_name)
            self.held[plugin] += 1
            if plugin in wanted and end > stream.offset:
                yield plugin, stream.take(end - stream.offset)
        if not stream.skip(end - stream.offset):
            cause = f"is cut short at byte {stream.offset:,} of {end:,}; what comes before the cut is kept"
            self._lost("cut_short", cause)

    def _interrupted(self, wanted: Collection[str]) -> Iterator[tuple[str, bytes]]:
        """Read any records after an empty block, as when the writer was killed before it filled in the header."""
        start = self._stream.offset
        while self._stream.peek(len(MAGIC)) not in (MAGIC, b""):
            if not (yield from self._record(wanted, LONGEST_MESSAGE)):
                self._stream.skip(2**64)
        if self._stream.offset > start:
            self._lost("interrupted", "the capture was interrupted before its header was written; its records are kept")

    def _record(self, wanted: Collection[str], room: int) -> Generator[tuple[str, bytes], None, bool]:
        """Read one record, and return whether another can follow."""
        stream, start = self._stream, self._stream.offset
        prefix = stream.take(min(SIZE_BYTES, room))
        size = layout.RECORD_SIZE.parse(prefix) if len(prefix) == SIZE_BYTES else 0
        if not 0 < size <= min(room - SIZE_BYTES, LONGEST_MESSAGE):
            if stream.peek(1):
                self._lost("damaged_file", f"has no record at byte {start:,}; the rest of that block is left out")
            return False
        plugin, data, whole = _opened(stream.take(size))
        is_cut = stream.offset < start + SIZE_BYTES + size
        if not (whole or is_cut):
            self._lost("damaged_record", "has records that are not valid; they are left out as far as they are damaged")
        if plugin:
            self.held[plugin] += 1
        if plugin in wanted:
            yield plugin, data
        return not is_cut

    def _lost(self, kind: str, cause: str) -> None:
        self._losses[kind, cause] += 1

    @property
    def problems(self) -> list[LocatedProblem]:
        return [LocatedProblem(*loss, self._file.name, count) for loss, count in self._losses.items()]


def _opened(record: bytes) -> tuple[str, bytes, bool]:
    """Return the plugin, its payload, and whether the record is whole. If it is not, the payload may be cut short."""
    try:
        envelope = ProfilerPluginData.FromString(record)
    except DecodeError:
        values, fields = {}, Fields(record)
        while fields.advance():
            if fields.wire_type == DELIMITED and fields.number in (NAME, DATA):
                values[fields.number] = record[fields.body : fields.end]
        return (_text(values.get(NAME, b"")), values[DATA], False) if DATA in values else ("", b"", False)
    return _text(envelope.name), envelope.data, True


def _owner(data_type: int, standalone_name: bytes) -> str:
    if data_type == layout.STANDALONE:
        return _text(standalone_name.partition(b"\0")[0]) or "an unnamed plugin"
    return "hiperf-plugin" if data_type == layout.HIPERF else f"data of type {data_type}"


def _text(name: bytes) -> str:
    return name.decode(errors="replace")
