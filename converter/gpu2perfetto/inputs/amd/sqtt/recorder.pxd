from gpu2perfetto.compiled.rows cimport Rows
from gpu2perfetto.compiled.types cimport I32s, I64s, U8s, Void, flag, i64
from gpu2perfetto.inputs.amd.sqtt.records cimport Anchor, Entry, Lifetime, Span
from gpu2perfetto.inputs.amd.sqtt.scanner cimport Cursor, TokenScanner


cdef class Wave:
    cdef flag is_open
    cdef i64 lifetime
    cdef i64 begin
    cdef i64 state
    cdef i64 settled
    cdef i64 packed
    cdef Rows entries
    cdef Rows spans
    cdef Rows anchors
    cdef Rows messages

    cdef Void open(self, i64 lifetime, i64 time, i64 address) except? -1 nogil
    cdef Void open_anchor(self, i64 entry) except? -1 nogil
    cdef Void anchor(self, i64 address, i64 time) except? -1 nogil
    cdef Void renumber(self, i64 removed) except? -1 nogil


# These are here so that they are inlined into every loop.

cdef inline Entry entry_at(Wave wave, i64 index) except NULL nogil:
    return <Entry>wave.entries.data + index if 0 <= index < wave.entries.count else <Entry>wave.entries.refuse()


cdef inline Entry last_entry(Wave wave) except NULL nogil:
    return entry_at(wave, wave.entries.count - 1)


cdef inline i64 end_of(Entry entry) noexcept nogil:
    return entry.time + entry.duration


cdef inline Span last_span(Wave wave) except NULL nogil:
    return <Span>wave.spans.last()


cdef inline Anchor anchor_at(Wave wave, i64 index) except NULL nogil:
    return <Anchor>wave.anchors.at(index)


cdef inline Void enter(Wave wave, i64 state, i64 time) except -1 nogil:
    """Credit the time so far to the state that the wave leaves."""
    if time > wave.settled:
        if wave.spans.count and last_span(wave).state == wave.state:
            last_span(wave).duration += time - wave.settled
        else:
            wave.spans.add(wave.state, time - wave.settled)
        wave.settled = time
    wave.state = state
    return 0


cdef class Recorder:
    cdef TokenScanner scanner
    cdef list waves
    cdef I64s registers
    cdef I64s programs
    cdef I32s occupants
    cdef U8s watched
    cdef Rows cells
    cdef readonly Rows lifetimes
    cdef readonly Rows traced
    cdef readonly Rows pieces
    cdef readonly Rows anchors
    cdef readonly Rows messages
    cdef readonly Rows targets
    cdef readonly Rows userdata
    cdef readonly Rows writes
    cdef readonly Rows launches
    cdef readonly Rows events
    cdef readonly Rows perf
    cdef readonly Rows realtime
    cdef readonly Rows other_simd
    cdef readonly Rows oddities
    cdef readonly Rows words
    cdef readonly i64 target_cu
    cdef readonly i64 last_end
    cdef readonly i64 absurd_at
    cdef readonly flag no_barrier_waits

    cdef Void take_block(self) except? -1 nogil
    cdef Void take(self, Cursor token, i64 time) except? -1 nogil
    cdef Void write_register(self, i64 queue, i64 register, i64 value) except? -1 nogil
    cdef Void log_write(self, i64 time, i64 queue, i64 register, i64 value) except? -1 nogil
    cdef i64 entry_address(self, i64 queue) except? -1 nogil
    cdef Void launch(self, i64 queue, i64 time) except? -1 nogil
    cdef Lifetime lifetime(self, i64 row) except NULL nogil
    cdef i64 begin_lifetime(self, i64 wave_slot, i64 time, i64 address, flag started, i64 resumes) except? -1 nogil
    cdef flag end_lifetime(self, i64 lifetime, i64 time) except? -1 nogil
    cdef i64 address_of(self, i64 lifetime) except? -1 nogil
    cdef Void pack(self, Wave wave, i64 entries, i64 spans) except? -1 nogil
    cdef Void deliver(self, Wave wave) except? -1 nogil
    cdef Void odd(self, i64 oddity, Cursor token, i64 time) except? -1 nogil
