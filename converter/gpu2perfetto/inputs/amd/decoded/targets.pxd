# A column that a scan fills. The type points at a row of a `Rows` with the struct's columns.
from gpu2perfetto.compiled.types cimport i64

# `size` is that of a cell in bytes, and the last three are those of the `ColumnKind`.
ctypedef struct TargetRow:
    i64 address, size, low, high, instead
ctypedef TargetRow* Target
