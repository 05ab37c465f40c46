# mypy: disable-error-code="type-arg"
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class CounterObj(_message.Message):
    __slots__ = ("id", "name")
    ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    id: int
    name: bytes
    def __init__(self, id: _Optional[int] = ..., name: _Optional[bytes] = ...) -> None: ...

class CounterInfo(_message.Message):
    __slots__ = ("key", "value", "ts")
    KEY_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    TS_FIELD_NUMBER: _ClassVar[int]
    key: int
    value: int
    ts: int
    def __init__(self, key: _Optional[int] = ..., value: _Optional[int] = ..., ts: _Optional[int] = ...) -> None: ...

class SliceObj(_message.Message):
    __slots__ = ("id", "name")
    ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    id: int
    name: bytes
    def __init__(self, id: _Optional[int] = ..., name: _Optional[bytes] = ...) -> None: ...

class SliceInfo(_message.Message):
    __slots__ = ("id", "value", "start_time", "end_time")
    ID_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    START_TIME_FIELD_NUMBER: _ClassVar[int]
    END_TIME_FIELD_NUMBER: _ClassVar[int]
    id: int
    value: int
    start_time: int
    end_time: int
    def __init__(self, id: _Optional[int] = ..., value: _Optional[int] = ..., start_time: _Optional[int] = ..., end_time: _Optional[int] = ...) -> None: ...

class MockData(_message.Message):
    __slots__ = ("counterobj", "counterinfo", "sliceobj", "sliceinfo")
    COUNTEROBJ_FIELD_NUMBER: _ClassVar[int]
    COUNTERINFO_FIELD_NUMBER: _ClassVar[int]
    SLICEOBJ_FIELD_NUMBER: _ClassVar[int]
    SLICEINFO_FIELD_NUMBER: _ClassVar[int]
    counterobj: _containers.RepeatedCompositeFieldContainer[CounterObj]
    counterinfo: _containers.RepeatedCompositeFieldContainer[CounterInfo]
    sliceobj: _containers.RepeatedCompositeFieldContainer[SliceObj]
    sliceinfo: _containers.RepeatedCompositeFieldContainer[SliceInfo]
    def __init__(self, counterobj: _Optional[_Iterable[_Union[CounterObj, _Mapping]]] = ..., counterinfo: _Optional[_Iterable[_Union[CounterInfo, _Mapping]]] = ..., sliceobj: _Optional[_Iterable[_Union[SliceObj, _Mapping]]] = ..., sliceinfo: _Optional[_Iterable[_Union[SliceInfo, _Mapping]]] = ...) -> None: ...

class MockDataArr(_message.Message):
    __slots__ = ("mockdata",)
    MOCKDATA_FIELD_NUMBER: _ClassVar[int]
    mockdata: _containers.RepeatedCompositeFieldContainer[MockData]
    def __init__(self, mockdata: _Optional[_Iterable[_Union[MockData, _Mapping]]] = ...) -> None: ...
