# The rows that the decoders write. Each type points at a row of a `Rows`, whose columns are the struct's fields.
from gpu2perfetto.compiled.types cimport i64

# An instruction of a wave.
ctypedef struct EntryRow:
    i64 time, category, stall, duration
ctypedef EntryRow* Entry

# A stretch of a wave's timeline.
ctypedef struct SpanRow:
    i64 state, duration
ctypedef SpanRow* Span

# The address of an entry. An anchor with address 0 is open: its address is still to come.
ctypedef struct AnchorRow:
    i64 entry, address, time
ctypedef AnchorRow* Anchor

# A message of a gfx9 wave, which was issued at `time` and comes before `entry`.
ctypedef struct MessageRow:
    i64 entry, time, stall
ctypedef MessageRow* Message

# A wave's stay in its slot.
ctypedef struct LifetimeRow:
    i64 wave_slot, begin, end, address, started, finished, resumes, queue, stage
ctypedef LifetimeRow* Lifetime

# A traced wave that is complete, with the places of its rows in the recorder's tables.
ctypedef struct TracedRow:
    i64 lifetime, begin, first_anchor, anchors, first_message, messages
ctypedef TracedRow* Traced

ctypedef struct LaunchRow:
    i64 time, address, threads, rsrc1, rsrc2
ctypedef LaunchRow* Launch

# A write to a register. `lifetimes` counts the waves that had begun by then.
ctypedef struct WriteRow:
    i64 time, queue, number, value, lifetimes
ctypedef WriteRow* Write

ctypedef struct SampleRow:
    i64 time, cu, bank
    i64 counts[4]
ctypedef SampleRow* Sample

# How often an oddity occurred, and where the first was.
ctypedef struct OddityRow:
    i64 count, position, time
ctypedef OddityRow* OddityCount

# A wanted token, as a scanner lists it.
ctypedef struct TimedRow:
    i64 position, time
ctypedef TimedRow* Timed

# The modes of a gfx9 wave. In all but the first, what it issues is the trap handler's code, which is left out.
cdef enum:
    RUNNING, SAVE_REQUESTED, SAVED, RETURNING

# What the `count` of an RDNA wave start makes of it.
cdef enum:
    ORDINARY, SAVE, RESTORE, IGNORED


cdef inline i64 wave_slot_of(i64 cu, i64 simd, i64 slot) noexcept nogil:
    return (cu * 4 + simd) * 32 + slot  # as in model/se_trace.py


cdef extern from *:
    """
    #ifdef _MSC_VER
    #include <intrin.h>
    #define lowest_bit(value) ((int64_t)_tzcnt_u64(value))
    #else
    #define lowest_bit(value) ((int64_t)__builtin_ctzll(value))
    #endif
    """
    # The position of the lowest bit that is set, in a value that is not 0.
    i64 lowest_bit(i64 value) noexcept nogil
