"""Fuzz targets for Radeon GPU Profiler files: the two containers, the markers, the metadata, and whole commands."""

from dataclasses import replace

import numpy as np

import gpu2perfetto
from fixtures.builders.elf import code_object
from fixtures.builders.rgp import Submission
from fixtures.builders.rgp_containers import chunk_list, chunks_of, rdf_chunks_of, rdf_file
from fixtures.builders.rgp_shaders import SCALE
from fuzz.target import Target, file_of
from gpu2perfetto.inputs.amd.code.elf import CodeObject
from gpu2perfetto.inputs.rgp.chunk_layout import ChunkType
from gpu2perfetto.inputs.rgp.commands import QueueCommands, Skipped, cut_markers
from gpu2perfetto.inputs.rgp.contents import Api
from gpu2perfetto.inputs.rgp.launches import USERDATA
from gpu2perfetto.inputs.rgp.pipelines import hashes_of
from gpu2perfetto.inputs.rgp.runs import read_contents

WORD = np.dtype([("second_register", "u1"), ("value", "<u4")])


def _submission(generation: str = "gfx11") -> Submission:
    submission = Submission(generation, ses=2)
    with submission.command_buffer(), submission.label("step"):
        submission.dispatch(SCALE, 2)
        submission.barrier()
        submission.draw(0, 1)
    return submission


def _container(data: bytes) -> None:
    contents = read_contents(file_of("a.rgp", data))
    for part in [chunk.tokens for chunk in contents.streams] + [chunk.elf for chunk in contents.code]:
        part.read()


def _small_profile():
    """Streams and code are not this parser's, so they are a few bytes."""
    profile = _submission().profile()
    return replace(profile, streams={0: bytes(32)}, loads=[profile.loads[0]._replace(elf=b"\x7fELF")])


def _chunk_list_seeds() -> list[bytes]:
    chunks = chunks_of(_small_profile())
    return [chunk_list(chunks), chunk_list([each for each in chunks if each[0] not in (ChunkType.GPU, ChunkType.API)])]


def _rdf_seeds() -> list[bytes]:
    chunks = rdf_chunks_of(_small_profile())
    return [rdf_file(chunks), rdf_file(chunks[-8:], compressed=True)]


def _markers(data: bytes) -> None:
    words, queue = np.frombuffer(data, WORD, len(data) // WORD.itemsize), QueueCommands(0, Api.VULKAN)
    skipped, used = Skipped(), 0
    for marker in cut_markers(words["value"].astype(np.int64), words["second_register"] % 2 == 1, skipped):
        queue.add(marker, marker.row)
        used += 1 + len(marker.words)
    queue.finish(len(words))
    assert used + skipped.unknown + skipped.broken == len(words)
    assert all(command.begin <= command.end for command in queue.commands)


def _marker_seeds() -> list[bytes]:
    writes = (step.fields for step in _submission().steps if step.fields.get("register") in USERDATA)
    return [np.array([(USERDATA.index(write["register"]), write["value"]) for write in writes], WORD).tobytes()]


def _metadata(data: bytes) -> None:
    code = CodeObject(file_of("a.elf", code_object(b"", sections={".note": data})))
    assert hashes_of(code) and all((stage.sgpr_count or 0) >= 0 for stage in code.pipeline.hardware_stages.values())


def _metadata_seeds() -> list[bytes]:
    return [CodeObject(file_of("a.elf", SCALE.elf)).section(".note")]


def _whole(data: bytes) -> None:
    """The trace holds each capture's profile, so this runs the analyses too."""
    path = file_of("a.rgp", data).path
    gpu2perfetto.convert(path, output=path.with_suffix(".pftrace"), jobs=1, time="ns" if len(data) % 8 else "cycles")


def _whole_seeds() -> list[bytes]:
    profiles = [_submission(generation).profile() for generation in ("gfx10", "gfx11", "gfx12")]
    return [*(chunk_list(chunks_of(profile)) for profile in profiles), rdf_file(rdf_chunks_of(profiles[1]))]


TARGETS = {
    "rgp_chunk_list": Target(_container, _chunk_list_seeds, longest=3000),
    "rgp_rdf": Target(_container, _rdf_seeds, longest=3000),
    "rgp_markers": Target(_markers, _marker_seeds, longest=300),
    "rgp_metadata": Target(_metadata, _metadata_seeds, longest=300),
    "rgp_whole": Target(_whole, _whole_seeds, compiled=True, longest=6000, slow=True),
}
