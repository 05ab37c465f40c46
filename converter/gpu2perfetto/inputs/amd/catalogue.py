"""The names that the profilers give their files, and the captures and processes that those files make up."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from gpu2perfetto.common.errors import InputError
from gpu2perfetto.inputs import jsonfile
from gpu2perfetto.inputs.files import File

INDEX, CODE, OCCUPANCY = "filenames.json", "code.json", "occupancy.json"

# A prefix is the user's to choose, so names are read from the right. Kernel replay runs a dispatch in several passes.
_PASS = r"(?:_pass_(?P<replay>\d+))?"
V3_STREAM = re.compile(
    rf"(?:(?P<prefix>.*?)_)??(?P<agent>\d+){_PASS}_shader_engine_(?P<se>\d+)_(?P<dispatch>\d+)\.att", re.S
)
V2_STREAM = re.compile(r"(?P<kernel>.*)_v(?P<dispatch>\d+)_se(?P<se>\d+)\.att", re.S)
RENAMED_STREAM = re.compile(r"(?P<before>.*?)(?<![a-z])(?:se|shader_engine)[-_ ]?(?P<se>\d+)(?P<after>.*)", re.I | re.S)
CODE_OBJECT = re.compile(r"(?:(?P<prefix>.*)_)?(?P<chip>gfx[^_]+)_code_object_id_(?P<id>\d+)\.out", re.S)
FOLDER = re.compile(rf"(?:agent_(?P<agent>\d+)_)?dispatch_(?P<dispatch>\d+){_PASS}")
RESULTS = re.compile(
    r"(?:(?P<prefix>.*)_)?(?:results\.\w+|kernel_trace\.csv|counter_collection\.csv|agent_info\.csv)", re.S
)
LONGEST_NUMBER = 18


def number_in_name(digits: str | None) -> int | None:
    return int(digits[:LONGEST_NUMBER]) if digits else None


def decoded_folder_name(stream: re.Match[str]) -> str:
    """Return the name of the folder into which rocprofv3 decodes a stream that matches V3_STREAM."""
    replay = f"_pass_{stream['replay']}" if stream["replay"] else ""
    return f"ui_output_agent_{stream['agent']}_dispatch_{stream['dispatch']}{replay}"


@dataclass(eq=False)
class CaptureFiles:
    """The files of one capture: raw streams by SE, and those of its decoded folder by name. Either may be empty."""

    agent: int | None
    dispatch: int | None
    streams: dict[int, File] = field(default_factory=dict)
    folder: dict[str, File] = field(default_factory=dict)
    kernel_name: str = ""
    replay_pass: int | None = None

    @property
    def code(self) -> File | None:
        return self.folder.get(CODE)

    @property
    def first_file(self) -> File:
        return self.folder.get(INDEX) or next(iter((self.streams or self.folder).values()))

    def counter_names(self) -> list[str]:
        """Return the names of the counters. Streams have none, so even raw decoding takes them from the folder."""
        try:
            with jsonfile.shaped(self.first_file, "counter_names"):
                index = jsonfile.load(self.folder[INDEX]) if INDEX in self.folder else {}
                return [str(name) for name in index.get("counter_names") or []]
        except InputError:
            return []


@dataclass(eq=False)
class Process:
    """One profiled process. Dispatch numbers and code object ids mean something only within it.

    `prefix` is that of its files' names, and None if they have lost it.
    """

    folder: Path
    prefix: str | None
    label: str  # the folder as the user knows it
    run: str = ""
    chip: str = ""
    captures: list[CaptureFiles] = field(default_factory=list)
    code_objects: dict[int, File] = field(default_factory=dict)
    results: list[File] = field(default_factory=list)
