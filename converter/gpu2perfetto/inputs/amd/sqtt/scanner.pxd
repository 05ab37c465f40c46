from libc.stdint cimport uint8_t, uint16_t
from libc.string cimport memcpy

from gpu2perfetto.compiled.rows cimport Rows
from gpu2perfetto.compiled.types cimport Blob, Void, flag, i64, u64

# A kind of token that begins `skip` bits into a byte. Offsets count from that byte.
ctypedef struct Shape:
    i64 kind
    i64 bits
    i64 bias
    i64 wanted
    i64 skip
    uint8_t offset[48]
    u64 mask[48]
ctypedef Shape* ShapeAt

# A token in a stream. It is no larger than two registers, and so is passed in them.
ctypedef struct Cursor:
    const uint8_t* byte
    Shape* shape


cdef class TokenScanner:
    cdef Blob data
    cdef const uint8_t* origin  # where the stream's first byte would be, were all of it in `data`
    cdef i64 stop
    cdef Shape shapes[2][32]
    cdef Shape* by_first_byte[2][256]
    cdef uint8_t wanted_by_first_byte[256]
    cdef uint16_t delta_bits[256]
    cdef uint16_t effect_bits[256]
    cdef i64 seen_by_first_byte[256]
    cdef readonly i64 position
    cdef readonly i64 end
    cdef readonly i64 clock
    cdef readonly Rows block

    cdef Void fill(self) except? -1 nogil


# The accessors are here so that they are inlined into every loop. They are safe for any position in the part of the
# stream that the scanner sees, because of the padding after it. A position is a multiple of 4.

cdef inline u64 bits_at(const uint8_t* data, i64 position) noexcept nogil:
    cdef u64 word = 0
    memcpy(&word, data + (position >> 3), 8)
    return word >> (position & 7)


cdef inline Cursor token_at(TokenScanner scanner, i64 position) noexcept nogil:
    cdef Cursor token
    token.byte = scanner.origin + (position >> 3)
    token.shape = scanner.by_first_byte[position >> 2 & 1][bits_at(token.byte, position & 4) & 255]
    return token


cdef inline i64 position_of(TokenScanner scanner, Cursor token) noexcept nogil:
    return 8 * (token.byte - scanner.origin) + token.shape.skip


cdef inline i64 get(Cursor token, i64 field) noexcept nogil:
    return bits_at(token.byte, token.shape.offset[field]) & token.shape.mask[field]


cdef inline i64 field_of(u64 word, Shape* shape, i64 field) noexcept nogil:
    """Like `get`, for a token that lies whole in `word`."""
    return word >> shape.offset[field] & shape.mask[field]
