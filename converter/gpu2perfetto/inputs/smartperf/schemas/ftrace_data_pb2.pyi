# mypy: disable-error-code="type-arg"
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ClockSetRate(_message.Message):
    __slots__ = ("name", "state", "cpu_id")
    NAME_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    CPU_ID_FIELD_NUMBER: _ClassVar[int]
    name: bytes
    state: int
    cpu_id: int
    def __init__(self, name: _Optional[bytes] = ..., state: _Optional[int] = ..., cpu_id: _Optional[int] = ...) -> None: ...

class GpuMemTotal(_message.Message):
    __slots__ = ("gpu_id", "pid", "size")
    GPU_ID_FIELD_NUMBER: _ClassVar[int]
    PID_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    gpu_id: int
    pid: int
    size: int
    def __init__(self, gpu_id: _Optional[int] = ..., pid: _Optional[int] = ..., size: _Optional[int] = ...) -> None: ...

class FtraceEvent(_message.Message):
    __slots__ = ("timestamp", "clock_set_rate", "gpu_mem_total")
    TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
    CLOCK_SET_RATE_FIELD_NUMBER: _ClassVar[int]
    GPU_MEM_TOTAL_FIELD_NUMBER: _ClassVar[int]
    timestamp: int
    clock_set_rate: ClockSetRate
    gpu_mem_total: GpuMemTotal
    def __init__(self, timestamp: _Optional[int] = ..., clock_set_rate: _Optional[_Union[ClockSetRate, _Mapping]] = ..., gpu_mem_total: _Optional[_Union[GpuMemTotal, _Mapping]] = ...) -> None: ...

class CpuEvents(_message.Message):
    __slots__ = ("event",)
    EVENT_FIELD_NUMBER: _ClassVar[int]
    event: _containers.RepeatedCompositeFieldContainer[FtraceEvent]
    def __init__(self, event: _Optional[_Iterable[_Union[FtraceEvent, _Mapping]]] = ...) -> None: ...

class ClockReading(_message.Message):
    __slots__ = ("id", "time")
    class Clock(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        UNKNOWN: _ClassVar[ClockReading.Clock]
        BOOTTIME: _ClassVar[ClockReading.Clock]
        REALTIME: _ClassVar[ClockReading.Clock]
    UNKNOWN: ClockReading.Clock
    BOOTTIME: ClockReading.Clock
    REALTIME: ClockReading.Clock
    class Time(_message.Message):
        __slots__ = ("seconds", "nanoseconds")
        SECONDS_FIELD_NUMBER: _ClassVar[int]
        NANOSECONDS_FIELD_NUMBER: _ClassVar[int]
        seconds: int
        nanoseconds: int
        def __init__(self, seconds: _Optional[int] = ..., nanoseconds: _Optional[int] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    id: ClockReading.Clock
    time: ClockReading.Time
    def __init__(self, id: _Optional[_Union[ClockReading.Clock, str]] = ..., time: _Optional[_Union[ClockReading.Time, _Mapping]] = ...) -> None: ...

class TracePluginResult(_message.Message):
    __slots__ = ("cpu", "clock")
    CPU_FIELD_NUMBER: _ClassVar[int]
    CLOCK_FIELD_NUMBER: _ClassVar[int]
    cpu: _containers.RepeatedCompositeFieldContainer[CpuEvents]
    clock: _containers.RepeatedCompositeFieldContainer[ClockReading]
    def __init__(self, cpu: _Optional[_Iterable[_Union[CpuEvents, _Mapping]]] = ..., clock: _Optional[_Iterable[_Union[ClockReading, _Mapping]]] = ...) -> None: ...
