"""Timelines that other tools recorded: Chrome JSON and Perfetto traces.

Any that the user names is merged. Of those that only lie in a folder, Intel's are, since statistics need them.
"""

import re
from collections.abc import Collection, Iterator

from gpu2perfetto.common.errors import InputError
from gpu2perfetto.common.options import Options
from gpu2perfetto.common.workers import Workers
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.jsonfile import as_text
from gpu2perfetto.inputs.stored.walk import begins_like_ours
from gpu2perfetto.inputs.wrappers import BLOCK_BYTES, Stream, head_of
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.model.problems import LocatedProblem

UNITRACE = "unitrace"
ONETRACE = "onetrace"
PYTORCH_XPU = "PyTorch XPU"
CHROME = "Chrome JSON"
PERFETTO = "Perfetto"

PACKET_TAG = b"\x0a"
PERFETTO_SUFFIXES = (".pftrace", ".perfetto-trace", ".perfetto")
# PyTorch describes the devices first, which can take more than a file's head.
CHROME_HEADS = ('"traceEvents"', '"ph"', '"schemaVersion"')
SURE_CHROME_HEADS = ('"traceEvents"', '"ph"', '"deviceProperties"')
INTEL_SIGNS = {"gpu_op": UNITRACE, "sycl queue": PYTORCH_XPU, "xpu_runtime": PYTORCH_XPU}  # categories, and a key
ONETRACE_SIGN = re.compile(r'"name"\s*:\s*"start_time"')
FIRST_KEY = re.compile(r'[\s\[{},]+"[\w ]+"\s*:')
OVERLAP_BYTES = 64  # more than the longest sign takes in any encoding


def recognise(files: list[File], options: Options) -> list[File]:
    return [file for file in files if _is_to_merge(file)]


def read(files: list[File], options: Options, workers: Workers) -> Inputs:
    inputs = Inputs()
    for file in files:
        try:
            if text := _json_head(file):
                from gpu2perfetto.inputs.timelines.chrome import read_chrome

                inputs.add(read_chrome(file, ONETRACE if _is_onetrace(text) else None, options))
            else:
                from gpu2perfetto.inputs.timelines.perfetto import read_perfetto

                inputs.add(read_perfetto(file, options))
        except InputError as refusal:
            inputs.refusals.append(refusal)
    return inputs


def passed_over(files: list[File]) -> Iterator[LocatedProblem]:
    for file in filter(_is_foreign_timeline, files):
        advice = "name it among the paths" if file.origin == file.path else "unpack it and name it among the paths"
        yield LocatedProblem("not_merged", f"is a timeline, and is left out; to merge it, {advice}", file.name)


def _is_foreign_timeline(file: File) -> bool:
    """Tell whether it is another tool's timeline. One of ours is most likely the output of an earlier run."""
    if text := _json_head(file):
        return any(sign in text for sign in SURE_CHROME_HEADS)
    if not (file.basename.endswith(PERFETTO_SUFFIXES) and head_of(file).startswith(PACKET_TAG)):
        return False
    return not begins_like_ours(file)


def _is_to_merge(file: File) -> bool:
    if not (text := _json_head(file)):
        return file.named and head_of(file).startswith(PACKET_TAG)
    if not any(sign in text for sign in CHROME_HEADS):
        return file.named and _holds(file, ["ph" if text.startswith("[") else "traceEvents"])
    return file.named or _is_onetrace(text) or _holds(file, INTEL_SIGNS)


def _json_head(file: File) -> str:
    """Return the file's head if it is JSON. A Perfetto trace whose first packet has 91 or 123 bytes begins like it."""
    text = as_text(head_of(file)).lstrip()
    is_text = FIRST_KEY.match(text) or "".join(text[:64].split()).isprintable()
    return text if text.startswith(("[", "{")) and is_text else ""


def _is_onetrace(head: str) -> bool:
    return head.startswith("[") and ONETRACE_SIGN.search(head) is not None and '"cat"' not in head


def _holds(file: File, strings: Collection[str]) -> bool:
    return any(f'"{string}"' in block for block in _blocks(file) for string in strings)


def _blocks(file: File) -> Iterator[str]:
    stream = Stream(file)
    while block := stream.peek(BLOCK_BYTES + OVERLAP_BYTES):
        yield as_text(block)
        stream.skip(BLOCK_BYTES)
