"""Reads the MessagePack note in which a graphics driver describes a pipeline, in place of kernel descriptors."""

from contextlib import suppress
from typing import Annotated

import msgspec
import numpy as np

_HEADER = np.dtype([("name_bytes", "<u4"), ("value_bytes", "<u4"), ("type", "<u4")])  # the name and the value follow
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
    while at + _HEADER.itemsize <= len(notes):
        name_bytes, value_bytes, kind = np.frombuffer(notes, _HEADER, 1, at)[0].item()
        start = at + _HEADER.itemsize + _aligned(name_bytes)
        at = start + _aligned(value_bytes)
        if kind == METADATA_NOTE:
            value = notes[start : start + value_bytes]
            for padding in range(ALIGNMENT):
                with suppress(msgspec.DecodeError, IndexError, UnicodeError, RecursionError):
                    return msgspec.msgpack.decode(value[: len(value) - padding], type=_Metadata).pipelines[0]
    return PipelineNote()


def _aligned(size: int) -> int:
    return size + -size % ALIGNMENT
