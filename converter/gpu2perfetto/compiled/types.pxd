# C types for annotations in the compiled modules. typings/ says what they are to mypy.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

ctypedef int64_t i64
ctypedef uint64_t u64
ctypedef bint flag
ctypedef int Void  # a real void function would take the GIL after every call, to look for an exception
ctypedef void* Address
ctypedef int64_t* Row
ctypedef int32_t* NarrowRow
ctypedef uint8_t* Bytes

ctypedef int64_t[::1] I64s
ctypedef int32_t[::1] I32s
ctypedef uint8_t[::1] U8s
ctypedef int64_t[:, ::1] I64Grid
ctypedef const uint8_t[::1] Blob
