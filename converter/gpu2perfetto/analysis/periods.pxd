# A period in which a SIMD issues. The type points at a row of a `Rows` with the struct's columns.
from gpu2perfetto.compiled.rows cimport Rows
from gpu2perfetto.compiled.types cimport i64

# `owner` is the wave that issues. `before` sums the cycles of all earlier periods.
ctypedef struct PeriodRow:
    i64 begin, end, owner, before
ctypedef PeriodRow* Period


cdef inline Period period_at(Rows periods, i64 index) noexcept nogil:
    """The caller keeps the index below the table's count."""
    return <Period>periods.data + index
