# mypy: disable-error-code="type-arg"
from gpu2perfetto.inputs.smartperf.schemas import mock_data_pb2 as _mock_data_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class SliceInfo(_message.Message):
    __slots__ = ("id", "value", "start_time", "end_time", "starting_time", "ending_time")
    ID_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    END_TIME_FIELD_NUMBER: _ClassVar[int]
    STARTING_TIME_FIELD_NUMBER: _ClassVar[int]
    ENDING_TIME_FIELD_NUMBER: _ClassVar[int]
    id: int
    value: float
    start_time: int
    end_time: int
    starting_time: bytes
    ending_time: bytes
    def __init__(self, id: _Optional[int] = ..., value: _Optional[float] = ..., start_time: _Optional[int] = ..., end_time: _Optional[int] = ..., starting_time: _Optional[bytes] = ..., ending_time: _Optional[bytes] = ...) -> None: ...

class MockData(_message.Message):
    __slots__ = ("counterobj", "counterinfo", "sliceobj", "sliceinfo")
    COUNTEROBJ_FIELD_NUMBER: _ClassVar[int]
    COUNTERINFO_FIELD_NUMBER: _ClassVar[int]
    SLICEOBJ_FIELD_NUMBER: _ClassVar[int]
    SLICEINFO_FIELD_NUMBER: _ClassVar[int]
    counterobj: _containers.RepeatedCompositeFieldContainer[_mock_data_pb2.CounterObj]
    counterinfo: _containers.RepeatedCompositeFieldContainer[_mock_data_pb2.CounterInfo]
    sliceobj: _containers.RepeatedCompositeFieldContainer[_mock_data_pb2.SliceObj]
    sliceinfo: _containers.RepeatedCompositeFieldContainer[SliceInfo]
    def __init__(self, counterobj: _Optional[_Iterable[_Union[_mock_data_pb2.CounterObj, _Mapping]]] = ..., counterinfo: _Optional[_Iterable[_Union[_mock_data_pb2.CounterInfo, _Mapping]]] = ..., sliceobj: _Optional[_Iterable[_Union[_mock_data_pb2.SliceObj, _Mapping]]] = ..., sliceinfo: _Optional[_Iterable[_Union[SliceInfo, _Mapping]]] = ...) -> None: ...

class MockDataArr(_message.Message):
    __slots__ = ("mockdata",)
    MOCKDATA_FIELD_NUMBER: _ClassVar[int]
    mockdata: _containers.RepeatedCompositeFieldContainer[MockData]
    def __init__(self, mockdata: _Optional[_Iterable[_Union[MockData, _Mapping]]] = ...) -> None: ...
