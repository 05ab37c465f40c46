"""The byte layout of the chunk list, which Mesa and AMD's older drivers write. Offsets include the chunk's header."""

from enum import IntEnum

from construct import Bytes, Int8ul, Int16ul, Int32sl, Int32ul, Int64ul

from gpu2perfetto.inputs.rgp.contents import Api, record

HASH = Bytes(16)


class ChunkType(IntEnum):
    """The chunks that are read. All others are skipped by their size."""

    GPU = 0
    STREAM_DESCRIPTION = 1
    STREAM_DATA = 2
    API = 3
    QUEUE_EVENTS = 5
    CLOCK_PAIR = 6
    CPU = 7
    RAW_COUNTERS = 8
    CODE_OBJECTS = 9
    LOAD_EVENTS = 10
    PIPELINES = 11
    NAMED_COUNTERS = 128


APIS = {0: Api.DIRECT3D, 1: Api.VULKAN, 3: Api.OPENCL, 5: Api.HIP}

FILE_HEADER = record(56, magic=(0, Bytes(4)), major=(4, Int32ul), minor=(8, Int32ul), first_chunk=(16, Int32ul))
CHUNK_HEADER = record(
    16, type=(0, Int8ul), index=(1, Int8ul), minor=(4, Int16ul), major=(6, Int16ul), size=(8, Int32sl)
)

GPU = record(
    768,
    shader_hz=(24, Int64ul),  # as unreliable as 4 MHz, so it is never used
    ses=(56, Int32ul),
    cus_per_se=(60, Int32ul),
    wave_slots=(68, Int32ul),
    name=(152, Bytes(256)),
    ticks_per_second=(424, Int64ul),
    rated_hz=(432, Int64ul),
)
CPU = record(112, timestamp_hz=(88, Int64ul))
API = record(560, api=(16, Int32ul))

STREAM_DESCRIPTION = record(32, se=(16, Int32ul), format=(20, Int32ul), cu=(28, Int32ul))
STREAM_DATA = record(24, file_offset=(16, Int32ul), length=(20, Int32ul))  # the tokens follow

# The head of the code objects, the load events and the pipelines. A code object is a length and that many bytes.
TABLE = record(32, file_offset=(16, Int32ul), record_size=(24, Int32ul), count=(28, Int32ul))
CODE_OBJECT = record(4, length=(0, Int32ul))
LOAD_EVENT = record(40, unload=(0, Int32ul), address=(8, Int64ul), hash=(16, HASH), cpu_time=(32, Int64ul))
PIPELINE = record(88, api_hash=(0, Int64ul), hash=(8, HASH), name=(24, Bytes(64)))

QUEUE_TABLES = record(
    32, queues=(16, Int32ul), queue_bytes=(20, Int32ul), events=(24, Int32ul), event_bytes=(28, Int32ul)
)
QUEUE = record(24, handle=(0, Int64ul), type=(16, Int8ul))
QUEUE_EVENT = record(
    56,
    kind=(0, Int32ul),
    frame=(8, Int64ul),
    queue=(16, Int32ul),
    cpu_time=(32, Int64ul),
    begin_tick=(40, Int64ul),
    end_tick=(48, Int64ul),
)
CLOCK_PAIR = record(40, cpu_time=(16, Int64ul), tick=(24, Int64ul))

# From `body` on: the samples' ticks; the groups, counters and components; and doubles for each counter and component.
NAMED_COUNTERS = record(
    44,
    body=(16, Int32ul),
    samples=(24, Int32ul),
    groups=(28, Int32ul),
    counters=(32, Int32ul),
    components=(36, Int32ul),
    interval=(40, Int32ul),
)
# A name, a description and `members` indices follow. A component has its unit in place of `members`.
_NAMED = {"size": (0, Int32ul), "name_at": (4, Int32ul), "name_bytes": (8, Int32ul), "description_bytes": (12, Int32ul)}
COUNTER_GROUP = record(20, **_NAMED, members=(16, Int32ul))
COUNTER = record(24, **_NAMED, members=(16, Int32ul), unit=(20, Int8ul))
COMPONENT = record(20, **_NAMED, unit=(16, Int32ul))
