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
from cython.cimports.gpu2perfetto.perfetto.records import Arg, End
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
BEGIN = cython.declare(u64, wire.SLICE_BEGIN)
END = cython.declare(u64, wire.SLICE_END)
SAMPLE = cython.declare(u64, wire.COUNTER)
BOOTTIME = cython.declare(u64, wire.BOOTTIME)
SEQUENCE_ID = cython.declare(u64, wire.SEQUENCE_ID)

# Upper bounds: of a packet with no label, argument or flow; of an argument; of a flow.
PACKET_BYTES = cython.declare(i64, 64)
ARG_BYTES = cython.declare(i64, 32)
FLOW_BYTES = cython.declare(i64, 10)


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
                raise IndexError("an argument needs a value for each row")
            arg: Arg = cython.cast(Arg, self.kinds.new())
            arg.name_iid, arg.value_tag, arg.absent = kind
            arg.values, arg.is_wide = column.ctypes.data, column.itemsize == 8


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
        self.room = buffer.shape[0] - PACKET_BYTES - rewind.shape[0] - arg_columns.kinds.count * ARG_BYTES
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
        number: i64
        if not 0 <= row < self.arg_columns.length:
            raise IndexError("no such row")
        for number in range(self.arg_columns.kinds.count):
            arg: Arg = cython.cast(Arg, self.arg_columns.kinds.data) + number
            values: Address = cython.cast(Address, arg.values)
            value: i64 = cython.cast(Row, values)[row] if arg.is_wide else cython.cast(NarrowRow, values)[row]
            if value != arg.absent:
                body: Bytes = field(self.at, ANNOTATION, 0)
                self.at = closed(body, field(field(body, ANNOTATION_NAME, arg.name_iid), arg.value_tag, value))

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
        while ends.count and cython.cast(End, ends.last()).depth >= depth:
            self.open(END, track, cython.cast(End, ends.last()).time, 0)
            ends.count -= 1
            self.close()

    def slices(self, rows: I32s, uuid: I32s, batch: Any, labels: Blob) -> int:
        """Write these rows of a `Slices`, which are in order of lane and time, and return the number of bytes.

        A label is a serialised part of a TrackEvent. A flow id is negative at the slice where the flow ends. Every
        slice is ended here, even if later rows nest in it, since Perfetto sorts events by time.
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
        ends: Rows = Rows("time depth")
        position: i64
        index: i64
        lane: i64 = 0
        with cython.nogil:
            for position in range(rows.shape[0]):
                row: i64 = rows[position]
                level: i64 = max(depth[row], 0) if nested else 0
                self.end_down_to(level if uuid[position] == lane else 0, ends, lane)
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
                ends.add(end[row], level)
            self.end_down_to(0, ends, lane)
        return self.written()

    def samples(self, rows: I32s, uuid: I32s, time: I64s, value: I64s, doubles: flag) -> int:
        """Write these rows as counter samples, and return the number of bytes. Values may be the bits of `doubles`."""
        position: i64
        with cython.nogil:
            for position in range(rows.shape[0]):
                row: i64 = rows[position]
                self.open(SAMPLE, uuid[position], time[row], 0)
                if doubles:
                    self.at = fixed_field(self.at, DOUBLE_COUNTER_VALUE, value[row])
                else:
                    self.at = field(self.at, COUNTER_VALUE, value[row])
                self.annotate(row)
                self.close()
        return self.written()
