# The rows that the compiled writers work on. Each type points at a row of a `Rows` with the struct's columns.
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from gpu2perfetto.compiled.types cimport Bytes, i64

# `following` is the row of its track's next lane, or 0.
ctypedef struct LaneRow:
    i64 busy_until, following
ctypedef LaneRow* Lane

# The rows of a track's lane 0 and of its innermost parent, or 0.
ctypedef struct TrackRow:
    i64 first_lane, parent
ctypedef TrackRow* Track

# A slice that later ones can nest in. `level` is the depth that it was given, and `depth` the one in its lane.
ctypedef struct ParentRow:
    i64 lane, level, depth, free_from, end, outer
ctypedef ParentRow* Parent

# Bytes that many packets have in common, made once.
ctypedef struct Phrase:
    uint8_t text[16]
    i64 size

# Room for a whole argument that holds a number.
ctypedef struct Argument:
    uint8_t text[32]

# An argument that differs from row to row: all of it that comes before the value, and the address of its column.
ctypedef struct ArgRow:
    Phrase opening
    i64 absent, values, is_wide
ctypedef ArgRow* Arg

# A slice whose end is still to be written.
ctypedef struct EndRow:
    i64 time, depth
ctypedef EndRow* End


cdef inline Bytes put(Bytes at, Phrase phrase) noexcept nogil:
    """A copy of a fixed size needs no call. The bytes beyond the phrase are overwritten later."""
    memcpy(at, phrase.text, 16)
    return at + phrase.size
