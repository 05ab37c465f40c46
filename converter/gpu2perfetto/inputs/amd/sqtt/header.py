"""Tells a stream's generation by its first bytes."""

from dataclasses import dataclass

from gpu2perfetto.inputs.amd.sqtt import gfx9_tokens, rdna_tokens
from gpu2perfetto.inputs.amd.sqtt.layout import Dialect, TokenKind, to_bits
from gpu2perfetto.inputs.files import File

HEADER_BYTES = 8
GFX9_MAGICS = (0, 0x11)
GFX9_FAMILIES = (4, 5, 6)
RDNA_VERSIONS = {1: "gfx10", 2: "gfx10", 3: "gfx11", 4: "gfx12", 5: "mi400"}
TOKENS_BEFORE_RESET = 16  # every real gfx9 stream begins with a time reset


@dataclass(frozen=True)
class Header:
    """`cu` and `se` are those of a gfx9 header. On later generations the header is a token like any other."""

    dialect: Dialect
    cu: int = 0
    se: int = 0


def read_header(file: File) -> Header:
    head = file.head
    if len(head) < HEADER_BYTES:
        raise file.error(f"is cut short: it has {len(head)} of a header's {HEADER_BYTES} bytes" if head else "is empty")
    if not any(head):
        raise file.error("holds only zeros where a trace's header should be; the trace buffer was never written")
    gfx9 = gfx9_tokens.HEADER.parse(to_bits(head[:HEADER_BYTES]))
    if gfx9.magic in GFX9_MAGICS and gfx9.family in GFX9_FAMILIES:
        _check_gfx9_start(file)
        return Header(gfx9_tokens.GFX9, gfx9.cu, gfx9.se)
    first, fields = rdna_tokens.dialect("gfx10").parse(head, 0)
    if first.kind == TokenKind.HEADER and fields["version"] in RDNA_VERSIONS:
        return Header(rdna_tokens.dialect(RDNA_VERSIONS[fields["version"]]))
    raise file.error(f"is not a thread trace of a known GPU: at byte 0, {head[:HEADER_BYTES].hex(' ')} is no header")


def _check_gfx9_start(file: File) -> None:
    position = 8 * HEADER_BYTES
    for _ in range(TOKENS_BEFORE_RESET):
        if position >= 8 * len(file.head):
            if position == 8 * HEADER_BYTES:
                raise file.error("has a header and nothing after it")
            return
        token, fields = gfx9_tokens.GFX9.parse(file.head, position)
        if fields.get("effect") == gfx9_tokens.Effect.RESET:
            return
        position += token.bits
    raise file.error(
        f"has a gfx9 header but is not a thread trace: bytes {HEADER_BYTES} to {position // 8} hold no time reset"
    )
