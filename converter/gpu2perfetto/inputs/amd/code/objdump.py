"""Instruction text, from an llvm-objdump that knows the chip.

The program is never given the user's file. It gets a small ELF file with each distinct instruction once, no symbols,
and padding after each. So it reads only what ran, accepts code from incomplete files, prints numbers for branches,
and is back in step after an instruction that it rejects.
"""

import os
import re
import shutil
import subprocess
import tempfile
import threading
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace

from gpu2perfetto.common.errors import Gpu2PerfettoError
from gpu2perfetto.inputs.amd.code.elf import CodeObject, layouts
from gpu2perfetto.inputs.amd.code.isa import WORD_BYTES
from gpu2perfetto.model.chips import WIDEST_INSTRUCTION_SET

__all__ = ["Disassembler"]

_ROCM_PARENT = Path("/opt")
_PROGRAM = re.compile(r"llvm-objdump(?:-([0-9]+)[0-9.]*)?(?:\.exe)?")
_CHIP = re.compile(r"gfx[0-9]{2,3}[0-9a-f]|gfx[-0-9]+generic")
_LINE = re.compile(r"^\t(.*?)// ([0-9A-F]+):((?: [0-9A-F]{8})+)", re.MULTILINE)
_UNKNOWN_CHIP = "is not a recognized processor"
_PADDING = bytes.fromhex("000080bf") * 3  # s_nop, for as long as a misread last word can reach
_WAVE64_FLAG = "--mattr=-wavefrontsize32,+wavefrontsize64"
_TIMEOUT_SECONDS = 120
# LLVM rejects some valid instructions, and hardly ever gives one another length, unless it has the wrong chip.
_MOST_REJECTED, _MOST_MISREAD = 0.5, 0.01
_SHF_ALLOC_EXECINSTR = 0x6
_ANY_MACHINE = 0x2C  # e_flags must name a chip that every LLVM knows; --mcpu overrides it


class Disassembler:
    """An llvm-objdump: the named one, or else the first that serves of ROCm's and PATH's. Threads can share one."""

    def __init__(self, named: str | None) -> None:
        self._named = named
        self._programs: list[str] | None = None
        self._lock = threading.Lock()
        if named is not None:
            program = shutil.which(named)
            if program is None:
                raise Gpu2PerfettoError(f"{named}: the disassembler cannot be run: it is missing or not executable")
            self._programs = [program]

    def text(
        self,
        code_object: CodeObject,
        target: str | None,
        generation: int,
        spans: Sequence[tuple[int, int]],
        lengths: Mapping[int, int],
    ) -> dict[int, str] | None:
        """Return the text at each address of `lengths` within the spans, or None if no program knows the chip.

        An instruction that LLVM rejects, or finds another length for, has none. `target` is the chip to assume if
        the code object names none.
        """
        chip = code_object.target or (
            target if target and _CHIP.fullmatch(target) else WIDEST_INSTRUCTION_SET[generation]
        )
        by_wave_size, texts = _instructions(code_object, spans, lengths), dict[int, str]()
        for is_wave64, instructions in by_wave_size.items():
            flags = [f"--mcpu={chip}", *([_WAVE64_FLAG] if is_wave64 else [])]
            distinct = list(dict.fromkeys(instructions.values()))
            best: dict[bytes, str] = {}
            for program in self._candidates():
                best = max(best, self._texts(program, flags, distinct), key=len)
                if len(best) == len(distinct):
                    break
            texts |= {address: best[code] for address, code in instructions.items() if code in best}
        return None if by_wave_size and not texts else texts

    def _candidates(self) -> list[str]:
        with self._lock:
            if self._programs is None:
                programs = {os.path.realpath(program): str(program) for program in (*_of_rocm(), *_on_path())}
                self._programs = list(programs.values())
            return self._programs

    def _texts(self, program: str, flags: list[str], instructions: list[bytes]) -> dict[bytes, str]:
        """Return each instruction's text, or none if the program lacks the chip. It may still exit with status 0."""
        code, placed = bytearray(), {}
        for instruction in instructions:
            placed[len(code)] = instruction
            code += instruction + _PADDING
        texts, misread = {}, 0
        for text, address, words in _LINE.findall(self._listing(program, flags, bytes(code))):
            expected = placed.get(int(address, 16))
            if expected is None or text.startswith("."):
                continue
            if len(words.split()) * WORD_BYTES == len(expected):
                texts[expected] = " ".join(text.split())
            else:
                misread += 1
        rejected = len(instructions) - len(texts) - misread
        agrees = rejected <= _MOST_REJECTED * len(instructions) and misread <= _MOST_MISREAD * len(instructions)
        return texts if agrees else {}

    def _listing(self, program: str, flags: list[str], code: bytes) -> str:
        try:
            with tempfile.TemporaryDirectory(prefix="gpu2perfetto-") as folder:
                path = Path(folder, "code.elf")
                path.write_bytes(_wrapped(code))
                done = _run(program, "-d", "-z", *flags, str(path))
        except subprocess.TimeoutExpired:
            return ""
        except OSError as error:
            if self._named is not None:
                raise Gpu2PerfettoError(f"{self._named}: the disassembler cannot be run: {error.strerror}") from None
            return ""
        return "" if done.returncode or _UNKNOWN_CHIP in done.stderr else done.stdout


def _instructions(
    code_object: CodeObject, spans: Sequence[tuple[int, int]], lengths: Mapping[int, int]
) -> dict[bool, dict[int, bytes]]:
    """Group the bytes at each address by whether they run as wave64, where the same bytes name other registers."""
    addresses, instructions = sorted(lengths), defaultdict[bool, dict[int, bytes]](dict)
    for start, stop in spans:
        code, function_end, is_wave64 = code_object.read(start, stop), start, False
        for address in addresses[bisect_left(addresses, start) : bisect_left(addresses, stop)]:
            if address >= function_end:
                function = code_object.function_at(address)
                function_end = function.address + function.size if function and function.size else stop
                is_wave64 = code_object.is_wave64(function.symbol if function else "")
            instruction = code[address - start : address - start + lengths[address]]
            if len(instruction) == lengths[address]:
                instructions[is_wave64][address] = instruction
    return instructions


def _run(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=_TIMEOUT_SECONDS
    )


def _of_rocm() -> list[Path]:
    chosen = [Path(os.environ["ROCM_PATH"])] if os.environ.get("ROCM_PATH") else []
    releases = sorted(_ROCM_PARENT.glob("rocm*"), key=_release, reverse=True)
    return _programs_in(root / "llvm" / "bin" for root in (*chosen, _ROCM_PARENT / "rocm", *releases))


def _release(root: Path) -> list[int]:
    return [int(number) for number in re.findall("[0-9]+", root.name)]


def _on_path() -> list[Path]:
    """List the programs on PATH, newest first, but for those in relative folders, which lie wherever the user is."""
    programs = _programs_in(Path(folder) for folder in os.get_exec_path() if os.path.isabs(folder))
    return sorted(programs, key=_version, reverse=True)


def _programs_in(folders: Iterable[Path]) -> list[Path]:
    paths = (path for folder in dict.fromkeys(folders) for path in sorted(folder.glob("llvm-objdump*")))
    return [path for path in paths if _PROGRAM.fullmatch(path.name) and os.access(path, os.X_OK)]


def _version(program: Path) -> int:
    version = _PROGRAM.fullmatch(program.name)
    if not (version and version[1]):
        try:
            version = re.search(r"LLVM version ([0-9]+)", _run(str(program), "--version").stdout)
        except (OSError, subprocess.TimeoutExpired):
            return 0
    return int(version[1]) if version else 0


def _wrapped(code: bytes) -> bytes:
    """Make an ELF file with the code at address 0: the header, the section table, the code, and the section names."""
    header, entry, names = layouts().Elf_Ehdr, layouts().Elf_Shdr, b"\0.text\0"

    def section(**fields: object) -> bytes:
        return bytes(entry.build(SimpleNamespace(**dict(entry.parse(bytes(entry.sizeof()))) | fields)))

    start = header.sizeof() + 3 * entry.sizeof()
    table = [
        section(),
        section(sh_name=1, sh_type="SHT_PROGBITS", sh_flags=_SHF_ALLOC_EXECINSTR, sh_offset=start, sh_size=len(code)),
        section(sh_type="SHT_STRTAB", sh_offset=start + len(code), sh_size=len(names)),
    ]
    fields = header.parse(b"\x7fELF\x02\x01\x01\x40\x03".ljust(header.sizeof(), b"\0"))
    fields.e_type, fields.e_machine, fields.e_version = "ET_DYN", "EM_AMDGPU", "EV_CURRENT"
    fields.e_flags = _ANY_MACHINE
    fields.e_ehsize = fields.e_shoff = header.sizeof()
    fields.e_shentsize, fields.e_shnum, fields.e_shstrndx = entry.sizeof(), len(table), len(table) - 1
    return b"".join([header.build(fields), *table, code, names])
