"""Reads the MessagePack note in which a graphics driver describes a pipeline, in place of kernel descriptors."""

from contextlib import suppress
from typing import Annotated

import msgspec
from construct import Int32ul, Struct

NOTE = Struct("name_bytes" / Int32ul, "value_bytes" / Int32ul, "type" / Int32ul)  # the name and the value follow
METADATA_NOTE = 32
ALIGNMENT = 4  # of a note's name and value, and of an ELF file in a chunk list

_Size = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]


class Stage(msgspec.Struct, rename=lambda name: f".{name}"):
    """What the shader of one hardware stage needs."""

    sgpr_count: _Size | None = None
    scratch_memory_size: _Size | None = None
    wavefront_size: _Size | None = None


class PipelineNote(msgspec.Struct, rename=lambda name: f".{name}"):
    """A pipeline. Its stages have keys such as `.cs`, for the function `_amdgpu_cs_main`."""

    internal_pipeline_hash: tuple[int, int] | None = None
    hardware_stages: dict[str, Stage] = {}


class _Metadata(msgspec.Struct):
    pipelines: list[PipelineNote] = msgspec.field(name="amdpal.pipelines")


def read_pipeline_note(notes: bytes) -> PipelineNote:
    """Read the pipeline in a section of notes, or give an empty one. Mesa counts padding as part of the value."""
    at = 0
    while at + NOTE.sizeof() <= len(notes):
        note = NOTE.parse(notes[at : at + NOTE.sizeof()])
        start = at + NOTE.sizeof() + _aligned(note.name_bytes)
        at = start + _aligned(note.value_bytes)
        if note.type == METADATA_NOTE:
            value = notes[start : start + note.value_bytes]
            for padding in range(ALIGNMENT):
                with suppress(msgspec.DecodeError, IndexError, UnicodeError, RecursionError):
                    return msgspec.msgpack.decode(value[: len(value) - padding], type=_Metadata).pipelines[0]
    return PipelineNote()


def _aligned(size: int) -> int:
    return size + -size % ALIGNMENT
