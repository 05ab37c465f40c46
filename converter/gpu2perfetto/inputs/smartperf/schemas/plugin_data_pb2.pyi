# mypy: disable-error-code="type-arg"
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Optional as _Optional

DESCRIPTOR: _descriptor.FileDescriptor

class ProfilerPluginData(_message.Message):
    __slots__ = ("name", "status", "data", "clock_id", "tv_sec", "tv_nsec", "version", "sample_interval")
    NAME_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    CLOCK_ID_FIELD_NUMBER: _ClassVar[int]
    TV_SEC_FIELD_NUMBER: _ClassVar[int]
    TV_NSEC_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_INTERVAL_FIELD_NUMBER: _ClassVar[int]
    name: bytes
    status: int
    data: bytes
    clock_id: int
    tv_sec: int
    tv_nsec: int
    version: bytes
    sample_interval: int
    def __init__(self, name: _Optional[bytes] = ..., status: _Optional[int] = ..., data: _Optional[bytes] = ..., clock_id: _Optional[int] = ..., tv_sec: _Optional[int] = ..., tv_nsec: _Optional[int] = ..., version: _Optional[bytes] = ..., sample_interval: _Optional[int] = ...) -> None: ...
