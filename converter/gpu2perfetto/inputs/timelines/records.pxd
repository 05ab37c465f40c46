# The structs and constants of the JSON scanner.
from libc.string cimport memcmp, memset, strlen

from gpu2perfetto.compiled.types cimport i64

ctypedef char* Text

cdef struct Span:  # of the scanned text; an empty one stands for a member that is missing
    i64 begin
    i64 end

cdef struct Members:  # where one event's values are
    Span ph, ts, dur, pid, tid, name, cat, id, bind_id
    i64 marks

cdef struct EventFields:  # a row of JsonScanner.events
    i64 phase, ts, dur, thread, kind, id, bind_id, marks

ctypedef EventFields* EventRow

cdef enum:  # the bits of `marks`
    BINDS_TO_ENCLOSING = 1
    FLOW_IN = 2
    FLOW_OUT = 4
    SCOPED_ID = 8
    BAD_ARGUMENTS = 16

cdef enum:  # bytes
    END_OF_DATA = -1
    TAB = 9
    NEWLINE = 10
    RETURN = 13
    SPACE = 32
    QUOTE = 34
    COMMA = 44
    MINUS = 45
    DOT = 46
    ZERO = 48
    COLON = 58
    OPEN_ARRAY = 91
    BACKSLASH = 92
    CLOSE_ARRAY = 93
    OPEN_OBJECT = 123
    CLOSE_OBJECT = 125


cdef inline Span span_of(i64 begin, i64 end) noexcept:
    cdef Span span
    span.begin, span.end = begin, end
    return span


cdef inline Members no_members() noexcept:
    cdef Members members
    memset(&members, 0, sizeof(Members))
    return members


cdef inline bint spells(const char* text, Span span, const char* word) noexcept:
    return span.end - span.begin == <i64>strlen(word) and memcmp(text + span.begin, word, strlen(word)) == 0
