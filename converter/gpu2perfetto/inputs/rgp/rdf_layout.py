"""The byte layout of RDF, the container of Radeon Developer Panel. A chunk has a header and data, which lie apart."""

from construct import Bytes, Int8ul, Int16ul, Int32ul, Int64sl, Int64ul

from gpu2perfetto.inputs.rgp.chunk_layout import HASH
from gpu2perfetto.inputs.rgp.contents import Api, record

VERSION = 3
STORED, ZSTANDARD = 0, 1
APIS = {1: Api.DIRECT3D, 2: Api.DIRECT3D, 3: Api.DIRECT3D, 4: Api.VULKAN, 6: Api.OPENCL, 8: Api.HIP}

FILE_HEADER = record(
    32, magic=(0, Bytes(8)), version=(8, Int32ul), index_offset=(16, Int64sl), index_size=(24, Int64sl)
)
INDEX_ENTRY = record(
    64,
    name=(0, Bytes(16)),
    compression=(16, Int8ul),
    version=(20, Int32ul),
    header_offset=(24, Int64ul),
    header_size=(32, Int64ul),
    data_offset=(40, Int64ul),
    data_size=(48, Int64ul),
    unpacked_size=(56, Int64ul),
)

# Headers. `gpu` is a PCI location, which tells several GPUs apart.
SQTT_DATA = record(
    40, gpu=(0, Int32ul), se=(4, Int32ul), format=(8, Int32ul), cu=(20, Int32ul), buffer_size=(24, Int64ul)
)
CODE_OBJECT = record(24, gpu=(0, Int32ul), hash=(8, HASH))
COUNT = record(4, count=(0, Int32ul))
SPM_SESSION = record(20, gpu=(0, Int32ul), interval=(8, Int32ul), samples=(12, Int32ul))
DERIVED_COUNTER = record(
    24,
    index=(4, Int32ul),
    members=(8, Int32ul),
    unit=(12, Int32ul),
    name_bytes=(16, Int32ul),
    description_bytes=(20, Int32ul),
)
DERIVED_GROUP = record(16, index=(4, Int32ul), members=(8, Int32ul), name_bytes=(12, Int32ul))
TRACE_ERROR = record(16, chunk=(0, Bytes(16)))

# Data.
ASIC_INFO = record(
    608,
    gpu=(0, Int32ul),
    ticks_per_second=(24, Int64ul),
    rated_hz=(32, Int64ul),
    ses=(64, Int32ul),
    cus_per_se=(68, Int32ul),
    wave_slots=(76, Int32ul),
    major=(104, Int16ul),
    minor=(106, Int16ul),
    stepping=(108, Int16ul),
    name=(160, Bytes(256)),
)
API_INFO = record(8, api=(0, Int32ul))
LOAD_EVENT = record(
    40, gpu=(0, Int32ul), unload=(4, Int32ul), address=(8, Int64ul), hash=(16, HASH), cpu_time=(32, Int64ul)
)
PIPELINE = record(96, gpu=(0, Int32ul), api_hash=(8, Int64ul), hash=(16, HASH), name=(32, Bytes(64)))
PIPELINE_PART = record(40, pipeline_hash=(0, HASH), hash=(16, HASH))
CLOCK_PAIR = record(24, gpu=(0, Int32ul), cpu_time=(8, Int64ul), tick=(16, Int64ul))
QUEUE = record(32, gpu=(0, Int32ul), handle=(8, Int64ul), type=(24, Int8ul))
QUEUE_EVENT = record(
    72,
    gpu=(0, Int32ul),
    queue=(8, Int64ul),
    kind=(16, Int32ul),
    frame=(24, Int64ul),
    cpu_time=(48, Int64ul),
    begin_tick=(56, Int64ul),
    end_tick=(64, Int64ul),
)
