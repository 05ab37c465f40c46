"""Scans the events of a Chrome JSON trace into columns, without making an object for each.

It takes more than JSON allows, since PyTorch and Python write more: a string may hold any byte, any bare word is a
value, and an object or array may end in a comma. Text is not decoded here. It is numbered as it stands, so that each
distinct piece is decoded once.
"""

import cython
from cython.cimports.gpu2perfetto.compiled.rows import Rows
from cython.cimports.gpu2perfetto.compiled.types import flag, i64
from cython.cimports.gpu2perfetto.inputs.timelines.records import (
    BACKSLASH,
    BAD_ARGUMENTS,
    BINDS_TO_ENCLOSING,
    CLOSE_ARRAY,
    CLOSE_OBJECT,
    COLON,
    COMMA,
    DOT,
    END_OF_DATA,
    FLOW_IN,
    FLOW_OUT,
    MINUS,
    NEWLINE,
    OPEN_ARRAY,
    OPEN_OBJECT,
    QUOTE,
    RETURN,
    SCOPED_ID,
    SPACE,
    TAB,
    ZERO,
    EventRow,
    Members,
    Span,
    Text,
    no_members,
    span_of,
    spells,
)
from cython.cimports.libc.string import memcpy

from gpu2perfetto.common import limits
from gpu2perfetto.inputs.timelines import json_values
from gpu2perfetto.model.table import Ints

MARKS = {
    "BINDS_TO_ENCLOSING": BINDS_TO_ENCLOSING,
    "FLOW_IN": FLOW_IN,
    "FLOW_OUT": FLOW_OUT,
    "SCOPED_ID": SCOPED_ID,
    "BAD_ARGUMENTS": BAD_ARGUMENTS,
}

MISSING = cython.declare(i64, json_values.MISSING)
LATEST_US = cython.declare(i64, json_values.LATEST_NS // 1000)
SEPARATOR = cython.declare(i64, json_values.SEPARATOR[0])
DEEPEST = cython.declare(i64, limits.JSON_DEPTH)
LARGEST = cython.declare(i64, 2**63 - 1)
MOST_INTEGER_KEYS = cython.declare(i64, 64)  # each costs a column; further integers go with their event's kind


@cython.final
@cython.cclass
class JsonScanner:
    """A cursor in a stretch of UTF-8, and the columns of the events that it has passed.

    An event's `thread` is a number in `threads`, for the text of its pid and tid. Its `kind` is a number in `kinds`,
    for the text of its other arguments' keys and values, its name and its category. The pieces of such a text each end
    in a separator. An id that is not a natural number is `-1 - n`, where n is its number in `ids`.

    The methods that pass something say whether it was well formed. If not, `position` is at the fault.
    """

    data: bytes
    text: Text
    size: i64
    position = cython.declare(i64, visibility="public")
    too_deep = cython.declare(flag, visibility="readonly")
    count = cython.declare(i64, visibility="readonly")  # of the events so far
    threads = cython.declare(dict, visibility="readonly")
    kinds = cython.declare(dict, visibility="readonly")
    ids = cython.declare(dict, visibility="readonly")
    integer_keys = cython.declare(dict, visibility="readonly")
    events: Rows
    integers: Rows
    members: Members
    pieces: bytearray  # the text that is being put together
    pieces_size: i64

    def __init__(self) -> None:
        self.threads, self.kinds, self.ids, self.integer_keys = {}, {}, {}, {}
        self.events, self.integers = Rows("phase ts dur thread kind id bind_id marks"), Rows("event key value")
        self.pieces = bytearray(4096)
        self.load(b"")

    def load(self, data: bytes) -> None:
        self.data, self.text, self.size, self.position = data, data, len(data), 0

    def drain(self) -> tuple[dict[str, Ints], dict[str, Ints]]:
        """Return the columns of the events and of their integer arguments, since the last call."""
        return self.events.drain(), self.integers.drain()

    def pass_value(self) -> bool:
        self.too_deep = False
        return self.value(0) and self.position < self.size

    def pass_item_end(self) -> bool:
        return self.after_item(CLOSE_ARRAY)

    def pass_events(self) -> i64:
        """Go on while there are whole events, and return where the first thing that is none begins."""
        self.too_deep = False
        while True:
            while self.next_byte() == COMMA:
                self.position += 1
            begin: i64 = self.position
            if self.peek() != OPEN_OBJECT or not self.event(False):
                return begin

    def pass_event_with_phase(self) -> bool:
        """Pass an event if it has a phase. After damage, only that tells it from an object inside one."""
        self.too_deep = False
        return self.event(True)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def byte_at(self, position: i64) -> i64:
        """Read one byte. All that the scanner decides on is read here, so spans end where it has been."""
        return self.text[position] & 255 if 0 <= position < self.size else END_OF_DATA

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def peek(self) -> i64:
        return self.byte_at(self.position)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def next_byte(self) -> i64:
        """Pass white space, and give the byte after it."""
        position: i64 = self.position
        while self.byte_at(position) in (SPACE, NEWLINE, TAB, RETURN):
            position += 1
        self.position = position
        return self.peek()

    @cython.cfunc
    @cython.exceptval(check=False)
    def string(self) -> flag:
        position: i64 = self.position + 1
        while self.byte_at(position) not in (QUOTE, END_OF_DATA):
            position += 2 if self.byte_at(position) == BACKSLASH else 1
        self.position = min(position + 1, self.size)
        return position < self.size

    @cython.cfunc
    @cython.exceptval(check=False)
    def word(self) -> flag:
        begin: i64 = self.position
        while self.peek() > SPACE and self.peek() not in (COMMA, QUOTE, CLOSE_OBJECT, CLOSE_ARRAY, OPEN_OBJECT):
            self.position += 1
        return self.position > begin

    @cython.cfunc
    @cython.exceptval(check=False)
    def key(self) -> Span:
        """Pass a key and its colon, up to the value. The span holds the quotes, and is empty if there is no key."""
        begin: i64 = self.position
        if self.peek() != QUOTE or not self.string():
            return span_of(0, 0)
        end: i64 = self.position
        if self.next_byte() != COLON:
            return span_of(0, 0)
        self.position += 1
        self.next_byte()
        return span_of(begin, end)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def after_item(self, closer: i64) -> flag:
        if self.next_byte() == COMMA:
            self.position += 1
            return True
        return self.peek() == closer

    @cython.cfunc
    @cython.exceptval(check=False)
    def value(self, depth: i64) -> flag:
        opener: i64 = self.peek()
        if opener == QUOTE:
            return self.string()
        if opener not in (OPEN_OBJECT, OPEN_ARRAY):
            return self.word()
        if depth == DEEPEST:
            self.too_deep = True
            return False
        closer: i64 = CLOSE_OBJECT if opener == OPEN_OBJECT else CLOSE_ARRAY
        self.position += 1
        while self.next_byte() != closer:
            if opener == OPEN_OBJECT and not self.key().end:
                return False
            if not (self.value(depth + 1) and self.after_item(closer)):
                return False
        self.position += 1
        return True

    @cython.cfunc
    def event(self, needs_phase: flag) -> flag:
        """Scan an event. An empty one is passed over: writers that put a comma after each end with one."""
        first_integer: i64 = self.integers.count
        self.members = no_members()
        self.pieces_size = 0
        self.position += 1
        is_empty: flag = self.next_byte() == CLOSE_OBJECT
        if not self.event_members() or (needs_phase and not self.members.ph.end):
            self.integers.count = first_integer
            return False
        if not is_empty:
            self.record()
        return True

    @cython.cfunc
    def event_members(self) -> flag:
        while self.next_byte() != CLOSE_OBJECT:
            key: Span = self.key()
            begin: i64 = self.position
            if not key.end:
                return False
            if spells(self.text, key, b'"args"') and self.peek() == OPEN_OBJECT:
                if not (self.arguments() or self.bad_arguments(begin)):
                    return False
            elif self.value(1):
                self.note(key, span_of(begin, self.position))
            else:
                return False
            if not self.after_item(CLOSE_OBJECT):
                return False
        self.position += 1
        return True

    @cython.cfunc
    @cython.exceptval(check=False)
    def note(self, key: Span, value: Span) -> i64:
        text: Text = self.text
        if spells(text, value, b"null"):
            return 0
        if spells(text, key, b'"ph"'):
            self.members.ph = value
        elif spells(text, key, b'"ts"'):
            self.members.ts = value
        elif spells(text, key, b'"dur"'):
            self.members.dur = value
        elif spells(text, key, b'"pid"'):
            self.members.pid = value
        elif spells(text, key, b'"tid"'):
            self.members.tid = value
        elif spells(text, key, b'"name"'):
            self.members.name = value
        elif spells(text, key, b'"cat"'):
            self.members.cat = value
        elif spells(text, key, b'"bind_id"'):
            self.members.bind_id = value
        elif spells(text, key, b'"id"') and not self.members.marks & SCOPED_ID:
            self.members.id = value
        elif spells(text, key, b'"id2"') and self.byte_at(value.begin) == OPEN_OBJECT:
            self.members.id = value
            self.members.marks |= SCOPED_ID
        elif spells(text, key, b'"bp"') and spells(text, value, b'"e"'):
            self.members.marks |= BINDS_TO_ENCLOSING
        elif not (spells(text, value, b"false") or spells(text, value, b"0")):
            self.members.marks |= FLOW_IN if spells(text, key, b'"flow_in"') else 0
            self.members.marks |= FLOW_OUT if spells(text, key, b'"flow_out"') else 0
        return 0

    @cython.cfunc
    def arguments(self) -> flag:
        self.position += 1
        while self.next_byte() != CLOSE_OBJECT:
            key: Span = self.key()
            begin: i64 = self.position
            if not (key.end and self.value(2)):
                return False
            value: Span = span_of(begin, self.position)
            if not self.after_item(CLOSE_OBJECT):
                return False
            number: i64 = self.integer(value)
            column: i64 = -1 if number == MISSING else self.integer_column(key)
            if column >= 0:
                self.integers.add(self.count, column, number)
            else:
                self.add_piece(key)
                self.add_piece(value)
        self.position += 1
        return True

    @cython.cfunc
    @cython.exceptval(check=False)
    def bad_arguments(self, begin: i64) -> flag:
        """Pass arguments that are not JSON by their braces, as Perfetto does, but never into the next event."""
        fault: i64 = self.position
        depth: i64 = 0
        self.position = begin
        while self.peek() != END_OF_DATA and not self.too_deep:
            word: i64 = self.position + (self.peek() == QUOTE)  # a stray quote turns the strings inside out
            if word + 3 <= self.size and spells(self.text, span_of(word, word + 3), b'ph"'):
                break
            if self.peek() != QUOTE:
                depth += (self.peek() == OPEN_OBJECT) - (self.peek() == CLOSE_OBJECT)
                self.position += 1
            else:
                self.string()
            if depth == 0:
                self.members.marks |= BAD_ARGUMENTS
                return True
        if self.position < self.size:
            self.position = fault
        return False

    @cython.cfunc
    def record(self) -> i64:
        members: Members = self.members
        row: EventRow = cython.cast(EventRow, self.events.new())
        has_phase: flag = self.byte_at(members.ph.begin) == QUOTE and members.ph.end - members.ph.begin > 2
        row.phase, row.marks = self.byte_at(members.ph.begin + 1) if has_phase else 0, members.marks
        row.ts, row.dur = self.nanoseconds(members.ts), self.nanoseconds(members.dur)
        row.id, row.bind_id = self.identifier(members.id), self.identifier(members.bind_id)
        self.add_piece(members.name)
        self.add_piece(members.cat)
        row.kind = self.numbered(self.kinds)
        self.add_piece(members.pid)
        self.add_piece(members.tid)
        row.thread = self.numbered(self.threads)
        self.count += 1
        return 0

    @cython.cfunc
    def add_piece(self, span: Span) -> i64:
        length: i64 = span.end - span.begin
        if self.pieces_size + length >= len(self.pieces):
            self.pieces.extend(bytes(self.pieces_size + length))
        pieces: Text = self.pieces
        memcpy(pieces + self.pieces_size, self.text + span.begin, length)
        pieces[self.pieces_size + length] = SEPARATOR
        self.pieces_size += length + 1
        return 0

    @cython.cfunc
    def numbered(self, numbers: dict[bytes, int]) -> i64:
        """Return the number of the text that has been put together, which then begins anew."""
        pieces: Text = self.pieces
        text: bytes = pieces[: self.pieces_size]
        self.pieces_size = 0
        return numbers.setdefault(text, len(numbers))

    @cython.cfunc
    def integer_column(self, key: Span) -> i64:
        text: bytes = self.text[key.begin : key.end]
        keys: dict[bytes, int] = self.integer_keys
        return keys.setdefault(text, len(keys)) if len(keys) < MOST_INTEGER_KEYS else keys.get(text, -1)

    @cython.cfunc
    def identifier(self, span: Span) -> i64:
        number: i64 = self.integer(span)
        if number >= 0 or not span.end:
            return number
        self.add_piece(span)
        return -1 - self.numbered(self.ids)

    @cython.cfunc
    @cython.exceptval(check=False)
    def integer(self, span: Span) -> i64:
        """Read an integer of 64 bits. Anything else gives MISSING."""
        negative: flag = self.byte_at(span.begin) == MINUS
        number: i64 = 0
        position: i64
        for position in range(span.begin + negative, span.end):
            digit: i64 = self.byte_at(position) - ZERO
            if not 0 <= digit <= 9 or number > (LARGEST - digit) // 10:
                return MISSING
            number = number * 10 + digit
        return MISSING if span.end <= span.begin + negative else -number if negative else number

    @cython.cfunc
    def nanoseconds(self, span: Span) -> i64:
        """Read microseconds as nanoseconds, digit by digit, since a time since 1970 has too many for a double."""
        dot: i64 = span.begin
        while dot < span.end and self.byte_at(dot) != DOT:
            dot += 1
        whole: i64 = self.integer(span_of(span.begin, dot))
        fraction: i64 = self.tenths_of_ns(span_of(dot + 1, span.end))
        if 0 <= whole < LATEST_US and fraction >= 0 and self.byte_at(span.begin) != MINUS:
            return whole * 1000 + (fraction + 5) // 10
        return json_values.nanoseconds(self.text[span.begin : span.end]) if span.end else MISSING

    @cython.cfunc
    @cython.exceptval(check=False)
    def tenths_of_ns(self, decimals: Span) -> i64:
        """Return the first four decimals of a microsecond, or -1 if there is more than digits."""
        tenths: i64 = 0
        position: i64
        for position in range(decimals.begin, max(decimals.end, decimals.begin + 4)):
            digit: i64 = self.byte_at(position) - ZERO if position < decimals.end else 0
            if not 0 <= digit <= 9:
                return -1
            if position < decimals.begin + 4:
                tenths = tenths * 10 + digit
        return tenths
