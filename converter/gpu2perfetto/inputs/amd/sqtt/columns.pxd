from libc.string cimport memcpy

from gpu2perfetto.compiled.types cimport i64

# The columns of a wave's entries, spans and anchors.
cdef enum:
    TIME, CATEGORY, STALL, DURATION

cdef enum:
    SPAN_STATE, SPAN_DURATION

cdef enum:
    ANCHOR_ENTRY, ANCHOR_ADDRESS, ANCHOR_TIME


cdef inline i64 wave_slot_of(i64 cu, i64 simd, i64 slot) noexcept nogil:
    return (cu * 4 + simd) * 32 + slot  # as in model/engine.py


cdef inline i64 lowest_bit(i64 value) noexcept nogil:
    """Read off the exponent of a double: portable, and with no branch to mispredict."""
    cdef double power = value & -value
    cdef i64 bits = 0
    memcpy(&bits, &power, 8)
    return (bits >> 52) - 1023
