# mypy: disable-error-code="type-arg"
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class GpuDataExt(_message.Message):
    __slots__ = ("boottime", "gpu_utilisation")
    BOOTTIME_FIELD_NUMBER: _ClassVar[int]
    GPU_UTILISATION_FIELD_NUMBER: _ClassVar[int]
    boottime: int
    gpu_utilisation: int
    def __init__(self, boottime: _Optional[int] = ..., gpu_utilisation: _Optional[int] = ...) -> None: ...

class GpuData(_message.Message):
    __slots__ = ("boottime", "gpu_utilisation", "gpu_data_array")
    BOOTTIME_FIELD_NUMBER: _ClassVar[int]
    GPU_UTILISATION_FIELD_NUMBER: _ClassVar[int]
    GPU_DATA_ARRAY_FIELD_NUMBER: _ClassVar[int]
    boottime: int
    gpu_utilisation: int
    gpu_data_array: _containers.RepeatedCompositeFieldContainer[GpuDataExt]
    def __init__(self, boottime: _Optional[int] = ..., gpu_utilisation: _Optional[int] = ..., gpu_data_array: _Optional[_Iterable[_Union[GpuDataExt, _Mapping]]] = ...) -> None: ...
