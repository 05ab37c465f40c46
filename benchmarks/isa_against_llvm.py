"""Compares the built-in lengths, classes and branch offsets with llvm-objdump's, over whole code objects.

python benchmarks/isa_against_llvm.py [--objdump PROGRAM] CODE_OBJECT...
"""

import argparse
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from gpu2perfetto.common.errors import Gpu2PerfettoError
from gpu2perfetto.inputs.amd.code import isa
from gpu2perfetto.inputs.amd.code.elf import CodeObject
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.assembly import Statement, mnemonic_of

LINE = re.compile(r"^\t(.*?)\s*// ([0-9A-F]+):((?: [0-9A-F]{8})+)", re.MULTILINE)
SHOWN = 10


@dataclass
class Tally:
    compared: int = 0
    rejected: int = 0  # words that LLVM does not take for an instruction
    seconds: float = 0.0  # spent in the built-in decoder
    differences: list[str] = field(default_factory=list)


def generation_of(target: str) -> int:
    return 9 if target.startswith("gfx9") else int(target.removeprefix("gfx")[:2])


def listed(path: Path, objdump: str) -> Iterator[tuple[int, str, bytes]]:
    """Each instruction's address, text and bytes."""
    listing = subprocess.run([objdump, "-d", path], capture_output=True, text=True, check=True).stdout
    for text, address, words in LINE.findall(listing):
        yield int(address, 16), text, b"".join(bytes.fromhex(word)[::-1] for word in words.split())


def compare(path: Path, objdump: str, tally: Tally) -> None:
    rows = list(listed(path, objdump))
    generation = generation_of(target_of(path))
    # What follows each instruction is there too, so that a length that is too great shows as such.
    code, starts = b"".join(data for _, _, data in rows) + bytes(16), [0]
    for _, _, data in rows:
        starts.append(starts[-1] + len(data))
    began = time.process_time()
    decoded = [isa.decode(code, at, generation) for at in starts[:-1]]
    tally.seconds += time.process_time() - began
    for (address, text, data), ours in zip(rows, decoded, strict=True):
        if text.startswith("."):
            tally.rejected += 1
            continue
        tally.compared += 1
        kind, offset = isa.kind_of_mnemonic(mnemonic_of(text), generation), Statement(text).branch_offset
        if (ours.kind, ours.length) != (kind, len(data)) or offset not in (None, ours.offset):
            tally.differences.append(f"{path.name} {address:#x} {text}: {kind.name} of {len(data)} bytes, not {ours}")


def target_of(path: Path) -> str:
    file = File(path, str(path), str(path), True, path)
    target = CodeObject(file).target
    if target is None:
        raise file.error("names no chip, so llvm-objdump cannot read it")
    return target


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("paths", nargs="+", type=Path, metavar="CODE_OBJECT")
    parser.add_argument("--objdump", default="llvm-objdump-22")
    arguments = parser.parse_args()
    tallies: dict[str, Tally] = {}
    for path in arguments.paths:
        try:
            compare(path, arguments.objdump, tallies.setdefault(target_of(path), Tally()))
        except (Gpu2PerfettoError, OSError, subprocess.CalledProcessError) as error:
            parser.exit(2, f"{error}\n")
    for target, tally in sorted(tallies.items()):
        print(
            f"{target}: {tally.compared:,} instructions compared, {len(tally.differences):,} different;",
            f"{tally.rejected:,} words rejected by LLVM; decoded in {tally.seconds:.2f} s",
        )
        for difference in tally.differences[:SHOWN]:
            print(f"  {difference}")
    return int(any(tally.differences for tally in tallies.values()))


if __name__ == "__main__":
    sys.exit(main())
