"""Writes the three packet shapes that come in millions: slice begin, slice end and counter sample."""

import cython
from cython.cimports.gpu2perfetto.compiled.rows import Rows
from cython.cimports.gpu2perfetto.compiled.types import Blob, Bytes, I64Grid, I64s, U8s, Void, flag, i64, u64
from cython.cimports.libc.string import memcpy, memmove

from gpu2perfetto.emit import wire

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

# The columns of `note_kinds`.
NAME_IID = cython.declare(i64, 0)
VALUE_TAG = cython.declare(i64, 1)
ABSENT = cython.declare(i64, 2)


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
class Encoder:
    """Fills `buffer` with one batch of events.

    Times are written as steps from the event before. Only `rewind`, a clock snapshot, takes the clock back, so a batch
    of many short tracks is better written `absolute`. `notes` has a row of values for each row of `note_kinds`.
    """

    buffer: U8s
    at: Bytes
    packet: Bytes
    event: Bytes
    rewind: Blob
    absolute: flag
    clock: i64
    notes: I64Grid
    note_kinds: I64Grid

    def __init__(self, buffer: U8s, rewind: Blob, absolute: flag, notes: I64Grid, note_kinds: I64Grid) -> None:
        self.buffer, self.rewind, self.absolute = buffer, rewind, absolute
        self.notes, self.note_kinds = notes, note_kinds
        self.at = cython.address(buffer[0])
        self.clock = 2**63 - 1  # so that the batch begins with a rewind, and depends on no other

    @staticmethod
    def room(events: int, notes: int, label_bytes: int, flows: int, rewind: bytes) -> int:
        """A size of buffer that is enough."""
        return (events + 1) * (PACKET_BYTES + notes * NOTE_BYTES + len(rewind)) + label_bytes + flows * FLOW_BYTES

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(-1)
    def open(self, kind: u64, track: i64, time: i64, more_bytes: i64) -> Void:
        needed: i64 = PACKET_BYTES + self.rewind.shape[0] + self.note_kinds.shape[0] * NOTE_BYTES + more_bytes
        if self.written() + needed > self.buffer.shape[0] or more_bytes < 0:
            raise IndexError("the buffer is too small")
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
        for note in range(self.note_kinds.shape[0]):
            value: i64 = self.notes[note, row]
            if value != self.note_kinds[note, ABSENT]:
                body: Bytes = field(self.at, ANNOTATION, 0)
                at: Bytes = field(body, ANNOTATION_NAME, self.note_kinds[note, NAME_IID])
                self.at = closed(body, field(at, self.note_kinds[note, VALUE_TAG], value))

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

    def slices(self, columns: I64Grid, labels: Blob, flows: I64s) -> int:
        """Write slices that are in order of lane and time, and return the number of bytes.

        A label is a serialised part of a TrackEvent. A flow id is negative at the slice where the flow ends.
        """
        track: I64s = columns[0]
        begin: I64s = columns[1]
        end: I64s = columns[2]
        depth: I64s = columns[3]
        label_at: I64s = columns[4]
        label_size: I64s = columns[5]
        flows_at: I64s = columns[6]
        flow_count: I64s = columns[7]
        ends: Rows = Rows("time")
        row: i64
        index: i64
        lane: i64 = 0
        with cython.nogil:
            for row in range(track.shape[0]):
                self.end_down_to(depth[row], ends, lane)
                lane = track[row]
                self.open(BEGIN, lane, begin[row], label_size[row] + flow_count[row] * FLOW_BYTES)
                if label_at[row] + label_size[row] > labels.shape[0]:
                    raise IndexError("no such label")
                memcpy(self.at, cython.address(labels[label_at[row]]), label_size[row])
                self.at += label_size[row]
                self.annotate(row)
                for index in range(flows_at[row], flows_at[row] + flow_count[row]):
                    self.at = flow(self.at, flows[index])
                self.close()
                ends.add(end[row])
            self.end_down_to(0, ends, lane)
        return self.written()

    def samples(self, track: I64s, time: I64s, value: I64s) -> int:
        """Write counter samples, and return the number of bytes."""
        row: i64
        with cython.nogil:
            for row in range(track.shape[0]):
                self.open(SAMPLE, track[row], time[row], 0)
                self.at = field(self.at, COUNTER_VALUE, value[row])
                self.annotate(row)
                self.close()
        return self.written()
