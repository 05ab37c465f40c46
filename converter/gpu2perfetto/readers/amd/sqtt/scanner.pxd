cimport cython
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from gpu2perfetto.compiled.rows cimport Rows
from gpu2perfetto.compiled.types cimport Blob, Void, flag, i64, u64

ctypedef struct Shape:
    i64 kind
    i64 bits
    i64 bias
    i64 wanted
    uint8_t offset[48]
    u64 mask[48]

# A position in a stream. Kept on the stack, it stays in registers.
ctypedef struct Cursor:
    const uint8_t* data
    i64 position
    Shape* shape


cdef class Scanner:
    cdef Blob data
    cdef Shape shapes[32]
    cdef Shape* by_first_byte[256]
    cdef readonly i64 position
    cdef readonly i64 end
    cdef readonly i64 clock
    cdef readonly Rows block

    cdef Void fill(self) except? -1 nogil


# The two accessors are here so that they are inlined into every loop. They are safe for any position up to the end of
# the stream, because of the padding after it.

cdef inline u64 bits_at(const uint8_t* data, i64 position) noexcept nogil:
    cdef u64 word = 0
    memcpy(&word, data + (position >> 3), 8)
    return word >> (position & 7)


cdef inline Cursor token_at(Scanner scanner, i64 position) noexcept nogil:
    cdef Cursor token
    with cython.boundscheck(False):
        token.data = &scanner.data[0]
    token.position = position
    token.shape = scanner.by_first_byte[bits_at(token.data, position) & 255]
    return token


cdef inline i64 get(Cursor token, i64 field) noexcept nogil:
    return bits_at(token.data, token.position + token.shape.offset[field]) & token.shape.mask[field]
