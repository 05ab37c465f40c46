# The rows that the analyses of whole waves work on. Each type points at a row of a table with the struct's columns.
from gpu2perfetto.compiled.types cimport i64

# A row of wait_rules.rule_table.
ctypedef struct Limit:
    i64 counter, most
ctypedef struct RuleRow:
    i64 role, counter, second
    Limit limits[3]
ctypedef RuleRow* Rule

# The memory instructions in flight on a counter, as a list of links.
ctypedef struct QueueRow:
    i64 front, back, length
ctypedef QueueRow* Queue
ctypedef struct LinkRow:
    i64 instruction, following
ctypedef LinkRow* Link

# A counter has three queues: its own instructions, flat ones, and flat stores that it covers only along with others.
cdef enum:
    DIRECT, FLATS, LATE_FLATS, QUEUES

# The instructions from `first` up to `stop`.
ctypedef struct IterationRow:
    i64 first, stop, number, depth
ctypedef IterationRow* Iteration

# The first columns of a row of sums, as `row_counts.Count` names them.
ctypedef struct CountsRow:
    i64 hits, latency, stall, idle, hidden
ctypedef CountsRow* Counts
