"""Writes the three packet shapes that come in millions: slice begin, slice end and counter sample."""

from collections.abc import Callable
from typing import Any

import cython
import numpy as np
from cython.cimports.gpu2perfetto.compiled.rows import Rows
from cython.cimports.gpu2perfetto.compiled.types import (
    Address,
    Blob,
    Bytes,
    I32s,
    I64s,
    NarrowRow,
    Row,
    U8s,
    Void,
    flag,
    i64,
    u64,
)
from cython.cimports.gpu2perfetto.perfetto.records import Arg, Argument, End, Phrase, put
from cython.cimports.libc.string import memcpy, memmove

from gpu2perfetto.model.table import Ints
from gpu2perfetto.perfetto import wire

PACKET = cython.declare(u64, wire.PACKET)
TIMESTAMP = cython.declare(u64, wire.TIMESTAMP)
CLOCK = cython.declare(u64, wire.CLOCK)
SEQUENCE = cython.declare(u64, wire.SEQUENCE)
EVENT = cython.declare(u64, wire.EVENT)
TYPE = cython.declare(u64, wire.TYPE)
TRACK = cython.declare(u64, wire.TRACK)
COUNTER_VALUE = cython.declare(u64, wire.COUNTER_VALUE)
DOUBLE_COUNTER_VALUE = cython.declare(u64, wire.DOUBLE_COUNTER_VALUE)
FLOW = cython.declare(u64, wire.FLOW)
FLOW_END = cython.declare(u64, wire.FLOW_END)
ANNOTATION = cython.declare(u64, wire.ANNOTATION)
ANNOTATION_NAME = cython.declare(u64, wire.ANNOTATION_NAME)
INTEGER = cython.declare(u64, wire.INTEGER)
POINTER = cython.declare(u64, wire.POINTER)
INTERNED_STRING = cython.declare(u64, wire.INTERNED_STRING)
ENTRY_ID = cython.declare(u64, wire.ENTRY_ID)
ENTRY_TEXT = cython.declare(u64, wire.ENTRY_TEXT)
BEGIN = cython.declare(u64, wire.SLICE_BEGIN)
END = cython.declare(u64, wire.SLICE_END)
SAMPLE = cython.declare(u64, wire.COUNTER)
BOOTTIME = cython.declare(u64, wire.BOOTTIME)
SEQUENCE_ID = cython.declare(u64, wire.SEQUENCE_ID)

# Upper bounds: of a packet with no label, argument or flow; of an argument; of a flow.
PACKET_BYTES = cython.declare(i64, 128)
ARG_BYTES = cython.declare(i64, 32)
FLOW_BYTES = cython.declare(i64, 10)

LEAST, MOST = np.iinfo(np.int64).min, np.iinfo(np.int64).max
NARROW = "?bBhHi"  # NumPy's codes of the types whose values fit in 32 bits


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def varint(at: Bytes, value: u64) -> Bytes:
    """It may overwrite the byte after a value of one byte."""
    if value < 1 << 14:  # whether that takes one byte or two, no branch could predict
        is_long: u64 = value > 127
        at[0], at[1] = value | is_long << 7, value >> 7
        return at + 1 + is_long
    while value > 127:
        at[0] = value & 127 | 128
        value >>= 7
        at += 1
    at[0] = value
    return at + 1


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def field(at: Bytes, tag: u64, value: u64) -> Bytes:
    return varint(varint(at, tag), value)


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def closed(body: Bytes, end: Bytes) -> Bytes:
    """Fill in the length before a message's body. One byte was left for it, so a long body has to move."""
    size: u64 = end - body
    if size <= 127:
        (body + -1)[0] = size
        return end
    more: i64 = 1 + (size >= 1 << 14) + (size >= 1 << 21) + (size >= 1 << 28)
    memmove(body + more, body, size)
    varint(body + -1, size)
    return end + more


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def fixed_field(at: Bytes, tag: u64, number: u64) -> Bytes:
    at = varint(at, tag)
    byte: i64
    for byte in range(8):
        at[byte] = number >> 8 * byte & 255
    return at + 8


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def flow(at: Bytes, signed_id: i64) -> Bytes:
    return fixed_field(at, FLOW, signed_id) if signed_id > 0 else fixed_field(at, FLOW_END, -signed_id)


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def is_outside(index: u64, count: u64) -> flag:
    """A negative index is a very large one here."""
    return index >= count


def number_field(tag: u64, value: i64) -> bytes:
    """Encode a field that holds an integer. A tag has at most 32 bits, so the two fit in a phrase."""
    phrase = cython.declare(Phrase)
    start: Bytes = phrase.text
    return start[: field(start, tag, value) - start]


def bytes_field(tag: u64, *parts: bytes) -> bytes:
    """Encode a field that holds a string or a message."""
    phrase = cython.declare(Phrase)
    start: Bytes = phrase.text
    body = b"".join(parts)
    return start[: field(start, tag, len(body)) - start] + body


def interned_entries(tag: u64, iid: i64, texts: Any) -> bytes:
    """Encode entries of one table of InternedData, with ids from `iid` on."""
    phrase = cython.declare(Phrase)
    start: Bytes = phrase.text
    parts: list[bytes] = []
    for text in texts:
        encoded: bytes = text.encode()
        head: bytes = start[: field(field(start, ENTRY_ID, iid), ENTRY_TEXT, len(encoded)) - start]
        parts.append(start[: field(start, tag, len(head) + len(encoded)) - start] + head + encoded)
        iid += 1
    return b"".join(parts)


def arguments(
    keys: Any, values: Any, names: Any, texts: Any, pointer_type: type, other: Callable[[Any], bytes]
) -> bytes:
    """Encode the fields of an event that hold these arguments, but for those that are None.

    `names` and `texts` give the ids of interned strings. `other` gives the field for a value that is neither a plain
    string nor an integer of 64 bits.
    """
    argument = cython.declare(Argument)
    start: Bytes = argument.text
    parts: list[bytes] = []
    for name, value in zip(keys, values):  # noqa: B905 - a keyword would slow the call
        if value is None:
            continue
        name_iid: i64 = names[name]
        kind = type(value)
        tag: u64 = INTERNED_STRING if kind is str else POINTER if kind is pointer_type and value >= 0 else INTEGER
        if kind is str or ((kind is int or kind is pointer_type) and LEAST <= value <= MOST):
            number: i64 = texts[value] if kind is str else value
            body: Bytes = field(start, ANNOTATION, 0)
            parts.append(start[: closed(body, field(field(body, ANNOTATION_NAME, name_iid), tag, number)) - start])
        else:
            parts.append(bytes_field(ANNOTATION, number_field(ANNOTATION_NAME, name_iid), other(value)))
    return b"".join(parts)


def unmade_labels(used: I32s, size: Ints) -> Ints:
    """Give the numbers of the labels that are used and as yet have no size, in order."""
    flags = np.zeros(len(size), np.uint8)
    is_used: U8s = flags
    row: i64
    with cython.nogil:
        for row in range(used.shape[0]):
            is_used[used[row]] = True
    return (flags > size).nonzero()[0]


def looked_up(positions: Ints, ids: I32s) -> Ints:
    """Give the id at each position. A number that is no position stays as it is."""
    result = positions.astype(np.int32)
    values: I32s = result
    row: i64
    with cython.nogil:
        for row in range(values.shape[0]):
            if not is_outside(values[row], ids.shape[0]):
                values[row] = ids[values[row]]
    return result


@cython.final
@cython.cclass
class ArgColumns:
    """Holds the arguments that differ from row to row. Their columns of 32 or 64 bits are read where they are."""

    kinds: Rows
    columns: list[Ints]
    length: i64

    def __init__(self, kinds: list[tuple[int, int, int]], columns: list[Ints], length: int) -> None:
        self.kinds, self.length = Rows("opening opening_rest opening_size absent values is_wide"), length
        self.columns = [np.ascontiguousarray(c, np.int32 if c.dtype.char in NARROW else np.int64) for c in columns]
        for kind, column in zip(kinds, self.columns, strict=True):
            if column.shape != (length,):
                raise IndexError("an argument needs a value for each row")
            arg: Arg = cython.cast(Arg, self.kinds.new())
            name_iid, value_tag, arg.absent = kind
            start: Bytes = arg.opening.text
            arg.opening.size = varint(field(field(start, ANNOTATION, 0), ANNOTATION_NAME, name_iid), value_tag) - start
            cells: Blob = column.view(np.uint8)
            arg.values, arg.is_wide = cython.cast(i64, cython.address(cells[0])), column.itemsize == 8


@cython.final
@cython.cclass
class Encoder:
    """Fills `buffer` with some rows of a batch, or raises BufferError.

    Times are written as steps from the event before. Only `rewind`, a clock snapshot, takes the clock back, so a batch
    of many short tracks is better written `absolute`.
    """

    buffer: U8s
    start: Bytes
    limit: Bytes  # up to where a slice with no label or flow can begin
    packet: Bytes  # the bodies of the packet and of the event that are being written
    event: Bytes
    rewind: Blob
    absolute: flag
    clock: i64
    arg_columns: ArgColumns
    before_time: Phrase
    opening: Phrase  # what follows the time in a slice's begin or a sample, on the present track
    ending: Phrase  # and in a slice's end
    event_at: i64  # where the event's body begins in those two

    def __init__(self, buffer: U8s, rewind: Blob, absolute: flag, arg_columns: ArgColumns) -> None:
        self.buffer, self.rewind, self.absolute, self.arg_columns = buffer, rewind, absolute, arg_columns
        room: i64 = buffer.shape[0] - 2 * (PACKET_BYTES + rewind.shape[0]) - arg_columns.kinds.count * ARG_BYTES
        if room <= 0:
            raise BufferError
        self.start = cython.address(buffer[0])
        self.limit = self.start + room
        self.clock = 2**63 - 1  # so that the batch begins with a rewind, and depends on no other
        text: Bytes = self.before_time.text
        at: Bytes = field(text, PACKET, 0)
        self.before_time.size = varint(field(at, CLOCK, BOOTTIME) if absolute else at, TIMESTAMP) - text

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def set_track(self, kind: u64, track: i64) -> Void:
        text: Bytes = self.opening.text
        event: Bytes = field(field(text, SEQUENCE, SEQUENCE_ID), EVENT, 0)
        self.event_at = event - text
        self.opening.size = field(field(event, TYPE, kind), TRACK, track) - text
        text = self.ending.text
        event = field(field(text, SEQUENCE, SEQUENCE_ID), EVENT, 0)
        self.ending.size = closed(event, field(field(event, TYPE, END), TRACK, track)) - text

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def rewound(self, at: Bytes) -> Bytes:
        memcpy(at, cython.address(self.rewind[0]), self.rewind.shape[0])
        self.clock = 0
        size: i64 = self.rewind.shape[0]
        return at + size

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def timed(self, at: Bytes, time: i64) -> Bytes:
        """Begin a packet, whose tag and length take a byte each."""
        step: i64 = time
        if not self.absolute:
            if time < self.clock:
                at = self.rewound(at)
            step, self.clock = time - self.clock, time
        self.packet = at + 2
        return varint(put(at, self.before_time), step)

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def opened(self, at: Bytes, time: i64) -> Bytes:
        at = self.timed(at, time)
        self.event = at + self.event_at
        return put(at, self.opening)

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def annotated(self, at: Bytes, row: i64) -> Bytes:
        """`row` has been checked."""
        arg: Arg = cython.cast(Arg, self.arg_columns.kinds.data)
        _: i64
        for _ in range(self.arg_columns.kinds.count):
            values: Address = cython.cast(Address, arg.values)
            value: i64 = cython.cast(Row, values)[row] if arg.is_wide else cython.cast(NarrowRow, values)[row]
            if value != arg.absent:
                body: Bytes = at + 2
                at = varint(put(at, arg.opening), value)
                (body + -1)[0] = at - body
            arg += 1
        return at

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def ended(self, at: Bytes, time: i64) -> Bytes:
        at = put(self.timed(at, time), self.ending)
        (self.packet + -1)[0] = at - self.packet
        return at

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def ended_down_to(self, at: Bytes, depth: i64, ends: Rows) -> Bytes:
        """Stops early if the buffer is full."""
        end: End = cython.cast(End, ends.data) + ends.count
        while ends.count and (end + -1).depth >= depth and self.limit - at >= 0:
            end += -1
            ends.count -= 1
            at = self.ended(at, end.time)
        return at

    @cython.boundscheck(False)  # the columns' lengths are checked first, and then each index once
    def slices(self, rows: I32s, uuid: I32s, batch: Any, labels: Blob) -> int:
        """Write these rows of a `Slices`, which are in order of lane and time, and return the number of bytes.

        A label is a serialised part of a TrackEvent. A flow id is negative at the slice where the flow ends. Every
        slice is ended here, even if later rows nest in it, since Perfetto sorts events by time.
        """
        begin: I64s = batch.begin
        end: I64s = batch.end
        label: I32s = batch.label
        label_at: I64s = batch.labels.at
        label_size: I32s = batch.labels.size
        nested: flag = batch.depth is not None
        depth: I32s = batch.depth
        has_flows: flag = batch.flows is not None
        flow_bounds: I32s = batch.flows and batch.flows.bounds
        flow_ids: I64s = batch.flows and batch.flows.ids
        ends: Rows = Rows("time depth")
        position: i64
        index: i64
        lane: i64 = -1
        at: Bytes = self.start
        lengths = len(begin), len(end), len(label), len(depth) if nested else len(begin)
        if {*lengths, len(flow_bounds) - 1 if has_flows else len(begin)} != {self.arg_columns.length}:
            raise IndexError("a column needs a value for each row")
        if len(uuid) != len(rows) or len(label_at) != len(label_size):
            raise IndexError("a row needs a lane, and a label a size")
        with cython.nogil:
            for position in range(rows.shape[0]):
                row: i64 = rows[position]
                if is_outside(row, begin.shape[0]) or is_outside(label[row], label_at.shape[0]):
                    raise IndexError("no such row or label")
                level: i64 = max(depth[row], 0) if nested else 0
                if nested:
                    at = self.ended_down_to(at, level if uuid[position] == lane else 0, ends)
                if uuid[position] != lane:
                    lane = uuid[position]
                    self.set_track(BEGIN, lane)
                first_byte: i64 = label_at[label[row]]
                size: i64 = label_size[label[row]]
                first_flow: i64 = flow_bounds[row] if has_flows else 0
                flows: i64 = flow_bounds[row + 1] - first_flow if has_flows else 0
                if (first_byte | size | labels.shape[0] - first_byte - size) < 0:
                    raise IndexError("no such label")
                if flows and (first_flow | flows | flow_ids.shape[0] - first_flow - flows) < 0:
                    raise IndexError("no such flow")
                if self.limit - at < size + flows * FLOW_BYTES:
                    raise BufferError
                at = self.opened(at, begin[row])
                if size <= 48 and first_byte + 48 <= labels.shape[0]:
                    memcpy(at, cython.address(labels[first_byte]), 48)  # of a fixed size, so with no call
                else:
                    memcpy(at, cython.address(labels[first_byte]), size)
                at = self.annotated(at + size, row)
                for index in range(first_flow, first_flow + flows):
                    at = flow(at, flow_ids[index])
                at = closed(self.packet, closed(self.event, at))
                if nested:
                    ends.add(end[row], level)
                else:
                    at = self.ended(at, end[row])
            at = self.ended_down_to(at, 0, ends)
        if ends.count:
            raise BufferError
        return at - self.start

    def samples(self, rows: I32s, uuid: I32s, time: I64s, value: I64s, doubles: flag) -> int:
        """Write these rows as counter samples, and return the number of bytes. Values may be the bits of `doubles`."""
        position: i64
        at: Bytes = self.start
        if len(time) != self.arg_columns.length:
            raise IndexError("an argument needs a value for each row")
        with cython.nogil:
            for position in range(rows.shape[0]):
                row: i64 = rows[position]
                if self.limit - at < 0:
                    raise BufferError
                if not position or uuid[position] != uuid[position - 1]:
                    self.set_track(SAMPLE, uuid[position])
                at = self.opened(at, time[row])
                at = (
                    fixed_field(at, DOUBLE_COUNTER_VALUE, value[row])
                    if doubles
                    else field(at, COUNTER_VALUE, value[row])
                )
                at = self.annotated(at, row)
                at = closed(self.packet, closed(self.event, at))
        return at - self.start
