"""Reads the statistics that a dump states in the header of a kernel's `.asm` file."""

import re

from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.jsonfile import as_text
from gpu2perfetto.model.compilations import Value

HEADER_BYTES = 2**16  # the name of a SYCL kernel and the options take a few thousand
KEY_OF_LINE = {
    "thread_config numGRF=": "numGRFTotal",
    "instCount ": "numAsmCount",
    "GRF count ": "numGRFUsed",
    "spill size ": "GRFSpillSize",
    "spill GRF est. ref count ": "numGRFSpillFill",
    "spill flag store ": "numFlagSpillStore",
    "spill flag load ": "numFlagSpillLoad",
}


def read_assembly_header(file: File) -> tuple[str, dict[str, Value]]:
    """Return the kernel's name, and its statistics under the keys of a `.stats.json`."""
    text = as_text(file.read(HEADER_BYTES))

    def after(start: str, pattern: str) -> str | None:
        match = re.search(rf"^//\.{re.escape(start)}({pattern})", text, re.MULTILINE)
        return match[1] if match else None

    if not (name := after("kernel ", r"\S+")):
        raise file.error("names no kernel in its header")
    counts = {key: after(start, r"\d{1,18}\b") for start, key in KEY_OF_LINE.items()}
    statistics: dict[str, Value] = {key: int(count) for key, count in counts.items() if count}
    if "numAsmCount" in statistics:
        statistics.setdefault("GRFSpillSize", 0)  # a size of 0 is left out
    if platform := after("platform ", r"\S+"):
        statistics["platform"] = platform
    return name, statistics
