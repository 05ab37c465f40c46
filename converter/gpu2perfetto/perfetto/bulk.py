"""Writes the three packet shapes that come in millions: slice begin, slice end and counter sample."""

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
FLOW = cython.declare(u64, wire.FLOW)
FLOW_END = cython.declare(u64, wire.FLOW_END)
ANNOTATION = cython.declare(u64, wire.ANNOTATION)
ANNOTATION_NAME = cython.declare(u64, wire.ANNOTATION_NAME)
BEGIN = cython.declare(u64, wire.SLICE_BEGIN)
END = cython.declare(u64, wire.SLICE_END)
SAMPLE = cython.declare(u64, wire.COUNTER)
BOOTTIME = cython.declare(u64, wire.BOOTTIME)
SEQUENCE_ID = cython.declare(u64, wire.SEQUENCE_ID)

# Upper bounds: of a packet with no label, note or flow; of a note; of a flow.
PACKET_BYTES = cython.declare(i64, 64)
NOTE_BYTES = cython.declare(i64, 32)
FLOW_BYTES = cython.declare(i64, 10)

# The columns of `ArgColumns.kinds`.
NAME_IID = cython.declare(i64, 0)
VALUE_TAG = cython.declare(i64, 1)
ABSENT = cython.declare(i64, 2)
VALUES = cython.declare(i64, 3)  # their address
IS_WIDE = cython.declare(i64, 4)


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def varint(at: Bytes, value: u64) -> Bytes:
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
    more: i64 = 0
    if size > 127:
        more = 1 + (size >= 1 << 14) + (size >= 1 << 21) + (size >= 1 << 28)
        memmove(body + more, body, size)
    varint(body + -1, size)
    return end + more


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def flow(at: Bytes, signed_id: i64) -> Bytes:
    at = varint(at, FLOW if signed_id > 0 else FLOW_END)
    number: u64 = signed_id if signed_id > 0 else -signed_id
    byte: i64
    for byte in range(8):
        at[byte] = number >> 8 * byte & 255
    return at + 8


@cython.final
@cython.cclass
class ArgColumns:
    """The arguments that differ from row to row. Their columns of 32 or 64 bits are read where they are."""

    kinds: Rows
    columns: list[Ints]
    length: i64

    def __init__(self, kinds: list[tuple[int, int, int]], columns: list[Ints], length: int) -> None:
        self.kinds, self.length = Rows("name_iid value_tag absent values is_wide"), length
        self.columns = [
            np.ascontiguousarray(c, np.int32 if np.can_cast(c.dtype, np.int32) else np.int64) for c in columns
        ]
        for kind, column in zip(kinds, self.columns, strict=True):
            if column.shape != (length,):
                raise IndexError("a note needs a value for each row")
            row: Row = self.kinds.new()
            row[NAME_IID], row[VALUE_TAG], row[ABSENT] = kind
            row[VALUES], row[IS_WIDE] = column.ctypes.data, column.itemsize == 8


@cython.final
@cython.cclass
class Encoder:
    """Fills `buffer` with some rows of a batch, or raises BufferError.

    Times are written as steps from the event before. Only `rewind`, a clock snapshot, takes the clock back, so a batch
    of many short tracks is better written `absolute`.
    """

    buffer: U8s
    at: Bytes
    packet: Bytes
    event: Bytes
    rewind: Blob
    absolute: flag
    clock: i64
    arg_columns: ArgColumns
    room: i64  # up to where a packet with no label or flow can begin

    def __init__(self, buffer: U8s, rewind: Blob, absolute: flag, arg_columns: ArgColumns) -> None:
        self.buffer, self.rewind, self.absolute, self.arg_columns = buffer, rewind, absolute, arg_columns
        self.room = buffer.shape[0] - PACKET_BYTES - rewind.shape[0] - arg_columns.kinds.count * NOTE_BYTES
        self.at = cython.address(buffer[0])
        self.clock = 2**63 - 1  # so that the batch begins with a rewind, and depends on no other

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-1)
    def open(self, kind: u64, track: i64, time: i64, more_bytes: i64) -> Void:
        if self.written() + more_bytes > self.room:
            raise BufferError
        at: Bytes = self.at
        if time < self.clock and not self.absolute:
            memcpy(at, cython.address(self.rewind[0]), self.rewind.shape[0])
            at += self.rewind.shape[0]
            self.clock = 0
        self.packet = at = field(at, PACKET, 0)
        if self.absolute:
            at = field(field(at, CLOCK, BOOTTIME), TIMESTAMP, time)
        else:
            at = field(at, TIMESTAMP, time - self.clock)
            self.clock = time
        self.event = at = field(field(at, SEQUENCE, SEQUENCE_ID), EVENT, 0)
        self.at = field(field(at, TYPE, kind), TRACK, track)

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def written(self) -> i64:
        start: Bytes = cython.address(self.buffer[0])
        return self.at - start

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-1)
    def annotate(self, row: i64) -> Void:
        note: i64
        if not 0 <= row < self.arg_columns.length:
            raise IndexError("no such row")
        for note in range(self.arg_columns.kinds.count):
            kind: Row = self.arg_columns.kinds.at(note)
            values: Address = cython.cast(Address, kind[VALUES])
            value: i64 = cython.cast(Row, values)[row] if kind[IS_WIDE] else cython.cast(NarrowRow, values)[row]
            if value != kind[ABSENT]:
                body: Bytes = field(self.at, ANNOTATION, 0)
                self.at = closed(body, field(field(body, ANNOTATION_NAME, kind[NAME_IID]), kind[VALUE_TAG], value))

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def close(self) -> Void:
        self.at = closed(self.packet, closed(self.event, self.at))

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-1)
    def end_down_to(self, depth: i64, ends: Rows, track: i64) -> Void:
        while ends.count > max(depth, 0):
            ends.count -= 1
            self.open(END, track, ends.data[ends.count], 0)
            self.close()

    def slices(self, rows: I32s, uuid: I32s, batch: Any, labels: Blob) -> int:
        """Write these rows of a `Slices`, which are in order of lane and time, and return the number of bytes.

        A label is a serialised part of a TrackEvent. A flow id is negative at the slice where the flow ends.
        """
        begin: I64s = batch.begin
        end: I64s = batch.end
        label: I32s = batch.label
        label_at: I64s = batch.labels.at
        label_size: I64s = batch.labels.size
        nested: flag = batch.depth is not None
        depth: I32s = batch.depth
        has_flows: flag = batch.flows is not None
        flow_bounds: I32s = batch.flows and batch.flows.bounds
        flow_ids: I64s = batch.flows and batch.flows.ids
        ends: Rows = Rows("time")
        position: i64
        index: i64
        lane: i64 = 0
        with cython.nogil:
            for position in range(rows.shape[0]):
                row: i64 = rows[position]
                self.end_down_to(depth[row] if nested else 0, ends, lane)
                lane = uuid[position]
                at: i64 = label_at[label[row]]
                size: i64 = label_size[label[row]]
                first_flow: i64 = flow_bounds[row] if has_flows else 0
                flows: i64 = flow_bounds[row + 1] - first_flow if has_flows else 0
                if at + size > labels.shape[0] or size < 0 or flows < 0:
                    raise IndexError("no such label or flow")
                self.open(BEGIN, lane, begin[row], size + flows * FLOW_BYTES)
                memcpy(self.at, cython.address(labels[at]), size)
                self.at += size
                self.annotate(row)
                for index in range(first_flow, first_flow + flows):
                    self.at = flow(self.at, flow_ids[index])
                self.close()
                ends.add(end[row])
            self.end_down_to(0, ends, lane)
        return self.written()

    def samples(self, rows: I32s, uuid: I32s, time: I64s, value: I64s) -> int:
        """Write these rows as counter samples, and return the number of bytes."""
        position: i64
        with cython.nogil:
            for position in range(rows.shape[0]):
                row: i64 = rows[position]
                self.open(SAMPLE, uuid[position], time[row], 0)
                self.at = field(self.at, COUNTER_VALUE, value[row])
                self.annotate(row)
                self.close()
        return self.written()
