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
    cdef Row refuse(self) except NULL nogil
    cdef Row new(self) except NULL nogil
    cdef Row more(self, i64 count) except NULL nogil
    cdef int remove(self, i64 index) except -1 nogil
    cdef int extend(self, Rows other) except -1 nogil

    # These three are here so that they are inlined into every loop.

    cdef inline int add(self, i64 a, i64 b=0, i64 c=0, i64 d=0) except -1 nogil:
        """Append a row to a table of at most four columns."""
        if self.count == self.capacity:
            self.reserve(self.count + 1)
        cdef Row row = self.data + self.count * self.width
        self.count += 1
        row[0], row[1], row[2], row[3] = a, b, c, d
        return 0

    cdef inline Row at(self, i64 index) except NULL nogil:
        return self.data + index * self.width if 0 <= index < self.count else self.refuse()

    cdef inline Row last(self) except NULL nogil:
        return self.at(self.count - 1)
