"""Timelines that other tools recorded: Chrome JSON and Perfetto traces.

Any that the user names is merged. Of those that only lie in a folder, Intel's are, since statistics need them.
"""

import re
from collections.abc import Iterator

from gpu2perfetto.errors import InputError
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.jsonfile import as_text
from gpu2perfetto.inputs.wrappers import BLOCK_BYTES, Stream, head_of
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.options import Options
from gpu2perfetto.workers import Workers

UNITRACE = "unitrace"
ONETRACE = "onetrace"
PYTORCH_XPU = "PyTorch XPU"
CHROME = "Chrome JSON"
PERFETTO = "Perfetto"

PACKET_TAG = b"\x0a"
# PyTorch describes the devices first, which can take more than a file's head.
CHROME_HEADS = ('"traceEvents"', '"ph"', '"schemaVersion"')
INTEL_SIGNS = {'"gpu_op"': UNITRACE, '"sycl queue"': PYTORCH_XPU, '"xpu_runtime"': PYTORCH_XPU}
ONETRACE_SIGN = re.compile(r'"name"\s*:\s*"start_time"')
OVERLAP_BYTES = 64  # more than the longest sign takes in any encoding


def recognise(files: list[File], options: Options) -> list[File]:
    return [file for file in files if tool_of(file)]


def read(files: list[File], options: Options, workers: Workers) -> Inputs:
    inputs = Inputs()
    for number, file in enumerate(files, 1):
        tool = tool_of(file) or CHROME
        try:
            if tool == PERFETTO:
                from gpu2perfetto.inputs.timelines.perfetto import read_perfetto

                inputs.add(read_perfetto(file, options))
            else:
                from gpu2perfetto.inputs.timelines.chrome import read_chrome

                # PyTorch names its files after the host.
                inputs.add(read_chrome(file, f"timeline {number}" if options.redact else file.name, tool, options))
        except InputError as refusal:
            inputs.refusals.append(refusal)
    return inputs


def tool_of(file: File) -> str | None:
    """What wrote the file, if it is a timeline to merge."""
    head = head_of(file)
    text = as_text(head).lstrip()
    # A trace whose first packet is 91 or 123 bytes long begins like JSON, but has control characters soon.
    if not (text.startswith(("[", "{")) and "".join(text[:64].split()).isprintable()):
        return PERFETTO if file.named and head.startswith(PACKET_TAG) else None
    if not any(sign in text for sign in CHROME_HEADS):
        return CHROME if file.named and any('"traceEvents"' in block for block in _blocks(file)) else None
    if text.startswith("[") and ONETRACE_SIGN.search(text) and '"cat"' not in text:
        return ONETRACE
    tool = next((tool for block in _blocks(file) for sign, tool in INTEL_SIGNS.items() if sign in block), None)
    return tool or (CHROME if file.named else None)


def _blocks(file: File) -> Iterator[str]:
    stream = Stream(file)
    while block := stream.peek(BLOCK_BYTES + OVERLAP_BYTES):
        yield as_text(block)
        stream.skip(BLOCK_BYTES)
