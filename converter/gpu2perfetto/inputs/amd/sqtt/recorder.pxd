from gpu2perfetto.compiled.rows cimport Rows
from gpu2perfetto.compiled.types cimport I32s, I64s, Void, flag, i64
from gpu2perfetto.inputs.amd.sqtt.columns cimport SPAN_DURATION, SPAN_STATE
from gpu2perfetto.inputs.amd.sqtt.scanner cimport Cursor, Scanner


cdef class Wave:
    cdef flag is_open
    cdef i64 lifetime
    cdef i64 begin
    cdef i64 state
    cdef i64 settled
    cdef Rows entries
    cdef Rows spans
    cdef Rows anchors

    cdef Void open(self, i64 lifetime, i64 time, i64 address) except? -1 nogil
    cdef Void anchor(self, i64 address, i64 time) except? -1 nogil


cdef inline Void enter(Wave wave, i64 state, i64 time) except -1 nogil:
    """Credit the time so far to the state that the wave leaves. It is here so that it is inlined."""
    if time > wave.settled:
        if wave.spans.count and wave.spans.last()[<i64>SPAN_STATE] == wave.state:
            wave.spans.last()[<i64>SPAN_DURATION] += time - wave.settled
        else:
            wave.spans.add(wave.state, time - wave.settled)
        wave.settled = time
    wave.state = state
    return 0


cdef class Recorder:
    cdef Scanner scanner
    cdef object take_words
    cdef I64s registers
    cdef I64s programs
    cdef I32s occupants
    cdef readonly Rows lifetimes
    cdef readonly Rows traced
    cdef readonly Rows entries
    cdef readonly Rows spans
    cdef readonly Rows anchors
    cdef readonly Rows targets
    cdef readonly Rows userdata
    cdef readonly Rows launches
    cdef readonly Rows events
    cdef readonly Rows perf
    cdef readonly Rows realtime
    cdef readonly Rows other_simd
    cdef readonly Rows oddities
    cdef Rows words
    cdef readonly i64 target_cu
    cdef readonly flag no_barrier_waits

    cdef Void take(self, Cursor token, i64 time) except? -1 nogil
    cdef Void finish(self) except? -1 nogil
    cdef Void write_register(self, i64 queue, i64 register, i64 value) except? -1 nogil
    cdef i64 entry_address(self, i64 queue) except? -1 nogil
    cdef Void launch(self, i64 queue, i64 time) except? -1 nogil
    cdef i64 begin_lifetime(self, i64 wave_slot, i64 time, i64 address, flag started, i64 resumes) except? -1 nogil
    cdef flag end_lifetime(self, i64 lifetime, i64 time) except? -1 nogil
    cdef i64 address_of(self, i64 lifetime) except? -1 nogil
    cdef Void deliver(self, Wave wave) except? -1 nogil
    cdef Void word(self, i64 time, i64 wave_slot, i64 value, i64 flags) except? -1 nogil
    cdef Void odd(self, i64 oddity, Cursor token, i64 time) except? -1 nogil
