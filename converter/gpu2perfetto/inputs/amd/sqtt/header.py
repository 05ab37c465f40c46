"""Tells a stream's generation by its first bytes."""

from dataclasses import dataclass

from gpu2perfetto.inputs.amd.sqtt import gfx9_tokens, rdna_tokens
from gpu2perfetto.inputs.amd.sqtt.layout import Dialect, TokenKind, fields_at
from gpu2perfetto.inputs.amd.sqtt.numbers import Register
from gpu2perfetto.inputs.files import File

HEADER_BYTES = 8
GFX9_MAGICS = (0, 0x11)
GFX9_FAMILIES = (4, 5, 6)
RDNA_VERSIONS = {1: "gfx10", 2: "gfx10", 3: "gfx11", 4: "gfx12", 5: "mi400"}
OPENING_TOKENS = 16  # of a gfx9 stream, by which it is told from other data
FEWEST_REGISTERS = 3  # a launch needs the two halves of its address, and the initiator
LFS_POINTER = b"version https://git-lfs"

_LAUNCH_REGISTERS = frozenset(Register) - {Register.EVENT}


@dataclass(frozen=True)
class Header:
    """What a stream's first bytes say. Only a gfx9 header has `cu` and `se`; later ones are a token like any other."""

    dialect: Dialect
    cu: int = 0
    se: int = 0


def read_header(file: File) -> Header:
    head = file.head
    if len(head) < HEADER_BYTES:
        raise file.error(f"is cut short: it has {len(head)} of a header's {HEADER_BYTES} bytes" if head else "is empty")
    if head.startswith(LFS_POINTER):
        raise file.error("is a Git LFS pointer in place of the trace; run git lfs pull")
    if not any(head):
        raise file.error("holds only zeros where a trace's header should be; the trace buffer was never written")
    gfx9 = fields_at(gfx9_tokens.HEADER, head, 0)
    if gfx9["magic"] in GFX9_MAGICS and gfx9["family"] in GFX9_FAMILIES:
        _check_gfx9_start(file)
        return Header(gfx9_tokens.GFX9, gfx9["cu"], gfx9["se"])
    first, fields = rdna_tokens.dialect("gfx10").parse(head, 0)
    if first.kind == TokenKind.HEADER and fields["version"] in RDNA_VERSIONS:
        return Header(rdna_tokens.dialect(RDNA_VERSIONS[fields["version"]]))
    raise file.error(f"is not a thread trace of a known GPU: at byte 0, {head[:HEADER_BYTES].hex(' ')} is no header")


def _check_gfx9_start(file: File) -> None:
    """Refuse a file that has a gfx9 header and other data, which would decode to nonsense.

    A whole stream begins with a time reset. One from `--att-no-intercept` is cut out of a longer trace, and begins with
    the writes to the registers that were in force, then the launch.
    """
    position, end = 8 * HEADER_BYTES, 8 * len(file.head)
    if position >= end:
        raise file.error("has a header and nothing after it")
    registers: list[int] = []  # those written before any token of another kind
    for count in range(OPENING_TOKENS):
        if position >= end:
            return
        token = gfx9_tokens.GFX9.by_first_byte[file.head[position // 8]]
        fields = fields_at(token.layout, file.head, position // 8)
        if fields.get("effect") == gfx9_tokens.Effect.RESET:
            return
        if token.kind in (TokenKind.REG, TokenKind.REG_CS) and count == len(registers):
            registers.append(fields["register"])
        position += token.bits
    if not _are_written_before_a_launch(registers):
        raise file.error(
            f"has a gfx9 header but is not a thread trace: bytes {HEADER_BYTES} to {position // 8} hold neither a time "
            "reset nor the registers of a launch"
        )


def _are_written_before_a_launch(registers: list[int]) -> bool:
    """Tell whether these writes prepare a launch. Those of an event are no evidence, since all ones read as such."""
    return len(registers) >= FEWEST_REGISTERS and not _LAUNCH_REGISTERS.isdisjoint(registers)
