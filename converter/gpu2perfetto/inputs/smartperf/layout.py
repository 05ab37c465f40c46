"""The byte layout of the htrace container."""

from construct import (
    Bytes,
    Const,
    Default,
    FixedSized,
    GreedyBytes,
    Int32ul,
    Int64ul,
    NullStripped,
    Padded,
    Prefixed,
    Struct,
)

from gpu2perfetto.inputs.smartperf import MAGIC

HEADER_BYTES = 1024

# The values of `data_type`.
RECORDS = 0
HIPERF = 1
STANDALONE = 1000

# Older writers left the later fields 0, so this reads every revision. Clocks are in ns, and 0 if not recorded.
HEADER = Padded(
    HEADER_BYTES,
    Struct(
        "magic" / Const(MAGIC),
        "length" / Int64ul,  # of the block, header included
        "version" / Default(Int32ul, 0x10000),
        "segments" / Default(Int32ul, 0),  # unreliable, like the digest
        "sha256" / Default(Bytes(32), bytes(32)),
        "data_type" / Default(Int32ul, RECORDS),
        "boottime" / Default(Int64ul, 0),
        "realtime" / Default(Int64ul, 0),
        "realtime_coarse" / Default(Int64ul, 0),
        "monotonic" / Default(Int64ul, 0),
        "monotonic_coarse" / Default(Int64ul, 0),
        "monotonic_raw" / Default(Int64ul, 0),
        "standalone_plugin_name" / Default(FixedSized(128, NullStripped(GreedyBytes)), b""),
        "plugin_version" / Default(FixedSized(8, NullStripped(GreedyBytes)), b""),
        "duration_ns" / Default(Int64ul, 0),
    ),
)

RECORD_SIZE = Int32ul
RECORD = Prefixed(RECORD_SIZE, GreedyBytes)  # a ProfilerPluginData
