"""What a pipeline's ELF file says about itself, in the MessagePack note that graphics drivers write."""

import hashlib
from contextlib import suppress
from typing import Any

import msgspec
from construct import Int32ul, Int64ul, Struct

from gpu2perfetto.inputs.amd.code.elf import CodeObject
from gpu2perfetto.inputs.rgp.records import parse

NOTE = Struct("name_bytes" / Int32ul, "value_bytes" / Int32ul, "type" / Int32ul)  # the name and the value follow
METADATA_NOTE = 32
ALIGNMENT = 4  # of a note's name and value, and of an ELF file in a chunk list
HASH_HALF = Int64ul.sizeof()
RESOURCES = {"sgprs": ".sgpr_count", "scratch_bytes": ".scratch_memory_size"}
LARGEST_RESOURCE = 2**32


class _Pipeline(msgspec.Struct):
    """The fields of a pipeline that are read. The others may hold strings that are not UTF-8."""

    hash: Any = msgspec.field(name=".internal_pipeline_hash", default=None)
    stages: Any = msgspec.field(name=".hardware_stages", default=None)


class _Metadata(msgspec.Struct):
    pipelines: list[_Pipeline] = msgspec.field(name="amdpal.pipelines")


def hashes_of(code: CodeObject) -> list[bytes]:
    """The hashes by which a load may refer to the file. tinygrad takes its own before it pads the file."""
    with suppress(TypeError, ValueError, OverflowError):
        low, high = _pipeline(code).hash
        return [int.to_bytes(low, HASH_HALF, "little") + int.to_bytes(high, HASH_HALF, "little")]
    data = code.file.read()
    digests = (hashlib.md5(data[: len(data) - padding], usedforsecurity=False) for padding in range(ALIGNMENT))
    return [digest.digest()[:HASH_HALF] * 2 for digest in digests]


def compute_resources(code: CodeObject) -> dict[str, int]:
    """What the compute shader needs, as far as a launch's registers do not say it."""
    with suppress(KeyError, TypeError, AttributeError):
        stage = _pipeline(code).stages[".cs"]
        stated = {name: stage.get(key) for name, key in RESOURCES.items()}
        return {name: value for name, value in stated.items() if type(value) is int and 0 <= value < LARGEST_RESOURCE}
    return {}


def _pipeline(code: CodeObject) -> _Pipeline:
    """The note's description of the pipeline, unchecked, or an empty one. Mesa counts padding as part of the value."""
    notes, at = code.section(".note") or b"", 0
    while at + NOTE.sizeof() <= len(notes):
        note = parse(NOTE, memoryview(notes)[at:])
        start = at + NOTE.sizeof() + _aligned(note.name_bytes)
        at = start + _aligned(note.value_bytes)
        if note.type == METADATA_NOTE:
            value = notes[start : start + note.value_bytes]
            for padding in range(ALIGNMENT):
                with suppress(msgspec.DecodeError, IndexError, TypeError, ValueError, RecursionError):
                    return msgspec.msgpack.decode(value[: len(value) - padding], type=_Metadata).pipelines[0]
    return _Pipeline()


def _aligned(size: int) -> int:
    return size + -size % ALIGNMENT
