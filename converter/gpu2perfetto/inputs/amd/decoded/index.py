"""A folder's filenames.json: which files it should have."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from gpu2perfetto.common import limits
from gpu2perfetto.inputs import jsonfile
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.se_trace import SIMDS, SLOTS

MOST_SES = 1 << 16


class WaveFile(NamedTuple):
    """A wave file as the index lists it."""

    name: str
    simd: int
    slot: int
    begin: int
    end: int


@dataclass(eq=False)
class Index:
    """A folder's files, by SE. Their names are only ever looked up within the folder, so none leads out of it."""

    generation: int
    waves: dict[int, list[WaveFile]]
    shaderdata: dict[int, list[str]]
    other_simd: dict[int, list[str]]

    def names(self) -> list[str]:
        batches = [name for listed in (self.shaderdata, self.other_simd) for names in listed.values() for name in names]
        return [wave.name for waves in self.waves.values() for wave in waves] + batches


def read_index(file: File) -> Index:
    document = jsonfile.load(file)
    with jsonfile.shaped(file, "the list of files"):
        if document.get("pc_sampling") and not document.get("thread_trace"):
            raise file.error("this folder holds PC sampling, not a thread trace; record with rocprofv3 --att")
        if "se_filenames" in document and "version" not in document:
            raise file.error("this folder was decoded by rocprofv2, and is not read; convert its .att files instead")
        if not {"wave_filenames", "gfxip", "version"} & document.keys():
            raise file.error("is not the list of files of a decoded thread trace: it has no wave_filenames")
        waves = {se: _wave_files(simds) for se, simds in _numbered(document.get("wave_filenames"), MOST_SES)}
        batches = (_batches(document.get(key)) for key in ("shaderdata_filenames", "other_simd_filenames"))
        return Index(min(max(int(document.get("gfxip") or 9), 9), 99), waves, *batches)


def _numbered(value: dict[str, Any] | None, limit: int) -> list[tuple[int, Any]]:
    items = sorted(((int(key), item) for key, item in (value or {}).items()), key=lambda pair: pair[0])
    if items and not (items[0][0] >= 0 and items[-1][0] < limit):
        raise ValueError(f"an SE, SIMD or slot is not from 0 to {limit - 1}")
    return items


def _wave_files(simds: dict[str, Any]) -> list[WaveFile]:
    files = [
        WaveFile(str(name), simd, slot, int(begin), int(end))
        for simd, slots in _numbered(simds, SIMDS)
        for slot, waves in _numbered(slots, SLOTS)
        for _, (name, begin, end, *_) in _numbered(waves, 2**63)
    ]
    if not all(abs(file.begin) < limits.CYCLE > abs(file.end) for file in files):
        raise ValueError("a wave has an impossible time")
    return files


def _batches(value: dict[str, Any] | None) -> dict[int, list[str]]:
    return {se: [str(name) for name, *_ in batches or []] for se, batches in _numbered(value, MOST_SES)}
