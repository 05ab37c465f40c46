cimport cython

from gpu2perfetto.compiled.types cimport Row, i64


@cython.final
cdef class Rows:
    cdef Row data
    cdef readonly i64 count
    cdef i64 capacity
    cdef i64 width
    cdef str names

    cdef int reserve(self, i64 count) except -1 nogil
    cdef int add(self, i64 a, i64 b=*, i64 c=*, i64 d=*) except -1 nogil
    cdef Row new(self) except NULL nogil
    cdef Row at(self, i64 index) except NULL nogil
    cdef Row last(self) except NULL nogil
    cdef int remove(self, i64 index) except -1 nogil
    cdef int extend(self, Rows other) except -1 nogil
