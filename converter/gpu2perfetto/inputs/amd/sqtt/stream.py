"""Runs the compiled decoder of a stream's generation over one file."""

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from gpu2perfetto.inputs.amd.sqtt import gfx9_tokens
from gpu2perfetto.inputs.amd.sqtt.header import read_header
from gpu2perfetto.inputs.amd.sqtt.layout import Dialect, TokenKind
from gpu2perfetto.inputs.amd.sqtt.numbers import Oddity
from gpu2perfetto.inputs.amd.sqtt.recorder import Recorder
from gpu2perfetto.inputs.amd.sqtt.scanner import PADDING, Scanner
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.table import Ints
from gpu2perfetto.text import counted

TakeWords: TypeAlias = Callable[[dict[str, Ints]], None]

BUFFER_UNIT_BITS = 256  # the hardware writes whole units, and can stop in the middle of a token

_SURVEYED = {
    TokenKind.HEADER,
    TokenKind.STAMP,
    TokenKind.REG,
    TokenKind.REG_CS,
    TokenKind.REG_INIT,
    TokenKind.START,
    TokenKind.START_EXT,
    TokenKind.END,
}
_SURVEYED |= {TokenKind.NEW_PC}
_DECODED = set(TokenKind) - {TokenKind.OTHER, TokenKind.NOP, TokenKind.TIMESTAMP}

_ODDITIES = {
    Oddity.UNKNOWN_TOKEN: ("unknown token", "; what follows one may be misread"),
    Oddity.UNKNOWN_OP: ("instruction token", " with an unknown opcode"),
    Oddity.IMPOSSIBLE_SLOT: ("token", " for a wave slot that does not exist; the file is damaged"),
    Oddity.START_WITHOUT_END: ("wave start", " in a slot whose wave had not ended; such waves count as one"),
    Oddity.END_WITHOUT_WAVE: ("wave end", " with no start"),
    Oddity.ANSWER_WITHOUT_ISSUE: ("instruction token", " with no issue to belong to"),
}


@dataclass(frozen=True)
class DecodedStream:
    dialect: Dialect
    records: Recorder
    problems: list[Problem]


def padded(file: File) -> Ints:
    try:
        with file.path.open("rb") as stream:
            data = np.zeros(os.fstat(stream.fileno()).st_size + PADDING, np.uint8)
            return data[: stream.readinto(data.data[:-PADDING]) + PADDING]
    except OSError as error:
        raise file.error(f"cannot be read: {error.strerror}") from None


def scanner(data: Ints, dialect: Dialect, wanted: Collection[TokenKind], in_file_order: bool = False) -> Scanner:
    if dialect is gfx9_tokens.GFX9:
        from gpu2perfetto.inputs.amd.sqtt.gfx9_clock import Gfx9Scanner

        return Gfx9Scanner(data, dialect, wanted)
    from gpu2perfetto.inputs.amd.sqtt.rdna_clock import RdnaScanner

    return RdnaScanner(data, dialect, wanted, in_file_order)


def survey(file: File) -> DecodedStream:
    """Waves, registers and clocks only, which takes a fraction of the time."""
    return _run(file, _SURVEYED, lambda words: None)


def decode(file: File, take_words: TakeWords) -> DecodedStream:
    return _run(file, _DECODED, take_words)


def recorder(
    data: Ints, dialect: Dialect, cu: int, take_words: TakeWords, wanted: set[TokenKind] = _DECODED
) -> tuple[Recorder, Scanner]:
    if dialect is gfx9_tokens.GFX9:
        from gpu2perfetto.inputs.amd.sqtt.gfx9 import Gfx9Recorder

        tokens = scanner(data, dialect, wanted - {TokenKind.MISC})
        return Gfx9Recorder(tokens, take_words, cu), tokens
    from gpu2perfetto.inputs.amd.sqtt.rdna import RdnaRecorder

    tokens = scanner(data, dialect, wanted)
    return RdnaRecorder(tokens, take_words, dialect), tokens


def _run(file: File, wanted: set[TokenKind], take_words: TakeWords) -> DecodedStream:
    header = read_header(file)
    records, tokens = recorder(padded(file), header.dialect, header.cu, take_words, wanted)
    absurd = records.run()
    problems, split = _oddities(records, file), tokens.position < tokens.end
    if absurd is not None:
        cause = f"is damaged: at byte {absurd // 8:,} the clock jumps by years, so the rest is left out"
        problems.append(Problem("damaged_stream", cause, file.name, partial=True))
    elif (tokens.end - header.dialect.header_bits) % BUFFER_UNIT_BITS and (split or not records.lifetimes.count):
        cause = f"is cut short {'in the token' if split else 'before any wave,'} at byte {tokens.position // 8:,}"
        problems.append(Problem("cut_short", cause, file.name, partial=True, cycle=tokens.clock))
    return DecodedStream(header.dialect, records, problems)


def _oddities(records: Recorder, file: File) -> list[Problem]:
    table = records.oddities.drain()
    problems = []
    for oddity, (noun, rest) in _ODDITIES.items():
        count, position, time = (int(table[column][oddity]) for column in ("count", "position", "time"))
        if count:
            cause = f"from byte {position // 8:,} on, passed over {counted(count, noun)}{rest}"
            problems.append(Problem(oddity.name.lower(), cause, file.name, count, partial=True, cycle=time))
    return problems
