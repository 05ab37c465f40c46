"""Decodes the messages of one SDK plugin into columns."""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from gpu2perfetto.inputs.protobuf_fields import DELIMITED, VARINT, Fields
from gpu2perfetto.inputs.smartperf.schemas import dubai_data_pb2 as dubai
from gpu2perfetto.inputs.smartperf.schemas.mock_data_pb2 import MockData, MockDataArr
from gpu2perfetto.model.smartperf import CounterSamples, SdkSlices
from gpu2perfetto.model.table import Ints

PIECE_BYTES = 1 << 18  # decoded at one time: protobuf takes many times that in memory

ENTRY = MockDataArr.MOCKDATA_FIELD_NUMBER
COUNTER_OBJ = MockData.COUNTEROBJ_FIELD_NUMBER  # also the number of a CounterObj's id
COUNTER_INFO = MockData.COUNTERINFO_FIELD_NUMBER  # also the number of a CounterObj's name
SLICE_OBJ = MockData.SLICEOBJ_FIELD_NUMBER
SLICE_INFO = MockData.SLICEINFO_FIELD_NUMBER
ONLY_IN_MOCK_DATA = 1 << COUNTER_INFO | 1 << SLICE_OBJ | 1 << SLICE_INFO
COUNTER_INFO_STARTS = (b"\x08", b"\x10", b"\x18")  # the tags of its fields; no printable name starts so


def is_array(message: memoryview) -> bool | None:
    """Tell by wire types whether it is a MockDataArr and not a MockData. Return None if it holds nothing either way."""
    if Fields(message).whole(len(message))[1] & ONLY_IN_MOCK_DATA:
        return False
    return next((verdict for entry in _entries(message) if (verdict := _is_mock_data(entry)) is not None), None)


def _entries(message: memoryview) -> Iterator[memoryview]:
    fields = Fields(message)
    while fields.advance():
        if fields.number == ENTRY and fields.wire_type == DELIMITED:
            yield message[fields.body : fields.end]


def _is_mock_data(entry: memoryview) -> bool | None:
    """Tell whether it is a MockData and not a CounterObj."""
    fields = Fields(entry)
    first_byte = None  # of the field that is either a sample or a name
    while fields.advance():
        if fields.number == COUNTER_OBJ and fields.wire_type == VARINT:
            return False
        if fields.wire_type == DELIMITED and fields.number in (COUNTER_OBJ, SLICE_OBJ, SLICE_INFO):
            return True
        if fields.wire_type == DELIMITED and fields.number == COUNTER_INFO:
            if first_byte is not None:
                return True
            first_byte = bytes(entry[fields.body : fields.end][:1])
    return first_byte in COUNTER_INFO_STARTS if first_byte else None


class Payloads:
    """The samples, slices and declarations of one plugin. `damaged` counts the places where data was lost.

    Times are as written, with those from 2^63 on negative. `counters` and `slice_tracks` have every distinct name that
    an id was declared with, in order.
    """

    def __init__(self) -> None:
        self.counters: dict[int, dict[str, None]] = {}
        self.slice_tracks: dict[int, dict[str, None]] = {}
        self.samples: list[CounterSamples] = []
        self.slices: list[SdkSlices] = []
        self.captions = {(b"", b""): 0}
        self.damaged = 0
        self._waiting: list[bytes] = []
        self._waiting_bytes = 0

    def add(self, payload: bytes) -> None:
        message = memoryview(payload)
        array = is_array(message)
        if array is not False and Fields(message).whole(len(message))[0] < len(message):
            self.damaged += 1
        if array is not None:
            for batch in _entries(message) if array else [message]:
                self._add_batch(batch)

    def _add_batch(self, batch: memoryview) -> None:
        """Decode a batch in even pieces. Messages that are joined, or parted between two fields, still say the same."""
        fields, at = Fields(batch), 0
        while (stop := fields.whole(PIECE_BYTES)[0]) > at:
            self._waiting.append(bytes(batch[at:stop]))
            self._waiting_bytes += stop - at
            at = stop
            if self._waiting_bytes >= PIECE_BYTES:
                self.flush()
        self.damaged += at < len(batch)

    def flush(self) -> None:
        piece, self._waiting, self._waiting_bytes = b"".join(self._waiting), [], 0
        try:
            self._decode(piece)
        except DecodeError:
            self._decode(b"".join(self._valid_fields(piece)))

    def _valid_fields(self, piece: bytes) -> Iterator[bytes]:
        fields, at = Fields(piece), 0
        while fields.advance():
            field, at = piece[at : fields.end], fields.end
            try:
                MockData.FromString(field)
                dubai.MockData.FromString(field)
            except DecodeError:
                self.damaged += 1
            else:
                yield field

    def _decode(self, piece: bytes) -> None:
        data = MockData.FromString(piece)
        variant = dubai.MockData.FromString(piece) if data.sliceinfo and _has_unknown_fields(data) else None
        for declared, objects in ((self.counters, data.counterobj), (self.slice_tracks, data.sliceobj)):
            for item in objects:
                declared.setdefault(item.id, {})[item.name.decode(errors="replace")] = None
        if data.counterinfo:
            key, ts, value = _columns(data.counterinfo, key=np.int32, ts=np.uint64, value=np.int32)
            self.samples.append(CounterSamples(key, ts.view(np.int64), value))
        if data.sliceinfo:
            kinds = {"id": np.int32, "start_time": np.uint64, "end_time": np.uint64, "value": np.float64}
            track, begin, end, value = _columns(data.sliceinfo, **kinds)
            caption = np.zeros(len(track), np.int32)
            if variant:
                # A value of the other wire type is an unknown field to each schema, and reads as 0.
                value = np.where(value == 0, [item.value for item in variant.sliceinfo], value)
                texts = map(attrgetter("starting_time", "ending_time"), variant.sliceinfo)
                caption[:] = [self.captions.setdefault(pair, len(self.captions)) for pair in texts]
            self.slices.append(SdkSlices(track, begin.view(np.int64), end.view(np.int64), value, caption))


def _has_unknown_fields(data: MockData) -> bool:
    size = data.ByteSize()
    data.DiscardUnknownFields()
    return data.ByteSize() != size


def _columns(rows: Sequence[Any], **kinds: type) -> list[Ints]:
    """Turn rows into columns in one pass, since making the Python object of a row is what takes the time."""
    table = np.fromiter(map(attrgetter(*kinds), rows), list(kinds.items()), len(rows))
    return [table[field].copy() for field in kinds]
