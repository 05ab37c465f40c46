"""Runs the compiled decoder of a stream's generation over one file."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np

from gpu2perfetto.common.text import counted
from gpu2perfetto.inputs.amd.sqtt import gfx9_tokens
from gpu2perfetto.inputs.amd.sqtt.header import read_header
from gpu2perfetto.inputs.amd.sqtt.layout import Dialect, TokenKind
from gpu2perfetto.inputs.amd.sqtt.numbers import Oddity
from gpu2perfetto.inputs.amd.sqtt.recorder import Recorder
from gpu2perfetto.inputs.amd.sqtt.scanner import OVERLAP, PADDING, TokenScanner
from gpu2perfetto.inputs.amd.sqtt.traced import TracedCollector, TracedRecords
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.table import Ints

TakeWords: TypeAlias = Callable[[dict[str, Ints]], None]

PART_BYTES = 2**22  # of a stream, that are in memory at once
FIRST_PART_BYTES = OVERLAP + 2**12  # where the answer is mostly at the very beginning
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
    TokenKind.NEW_PC,
}
_INSTRUCTIONS = TokenKind.INST, TokenKind.VALU, TokenKind.IMM, TokenKind.IMM_MASK
_DECODED = set(TokenKind) - {TokenKind.OTHER, TokenKind.NOP, TokenKind.TIMESTAMP}

_ODDITIES = {
    Oddity.UNKNOWN_TOKEN: ("unknown token", "; what follows one may be misread"),
    Oddity.UNKNOWN_OP: ("instruction token", " with an unknown opcode"),
    Oddity.IMPOSSIBLE_SLOT: ("token", " for a wave slot that does not exist; the file is damaged"),
    Oddity.START_WITHOUT_END: ("wave start", " in a slot whose wave had not ended; such waves count as one"),
    Oddity.END_WITHOUT_WAVE: ("wave end", " with no start"),
    Oddity.ANSWER_WITHOUT_ISSUE: ("instruction token", " with no issue to belong to"),
}


class TokenCounts(NamedTuple):
    """How many tokens of a stream stand for instructions, which is most of those, and for shaderdata words."""

    instructions: int
    words: int


@dataclass(eq=False)
class DecodedStream:
    """What a stream holds. `records` has the small tables, and `traced` the instructions and timelines."""

    dialect: Dialect
    records: Recorder
    traced: TracedRecords
    tokens: TokenCounts
    problems: list[LocatedProblem]


def scanner(data: Ints, dialect: Dialect, wanted: Collection[TokenKind], in_file_order: bool = False) -> TokenScanner:
    if dialect is gfx9_tokens.GFX9:
        from gpu2perfetto.inputs.amd.sqtt.gfx9_clock import Gfx9Scanner

        return Gfx9Scanner(data, dialect, wanted)
    from gpu2perfetto.inputs.amd.sqtt.rdna_clock import RdnaScanner

    return RdnaScanner(data, dialect, wanted, in_file_order)


def survey(file: File, registers: Collection[int] = ()) -> DecodedStream:
    """Decode only waves, registers and clocks, which takes a fraction of the time, and list writes to `registers`."""
    decoder = StreamDecoding(file, lambda words: None, _SURVEYED)
    if registers:
        decoder.records.watch(registers)
    return decoder.run()


def first_launches(file: File) -> dict[str, Ints]:
    """Return the launches at the beginning of a stream, which is read only until there is one."""
    decoder = StreamDecoding(file, lambda words: None, _SURVEYED, FIRST_PART_BYTES)
    for _ in decoder.steps():
        if decoder.records.launches.count:
            break
    return decoder.records.launches.drain()


def decode(file: File, take_words: TakeWords) -> DecodedStream:
    """Decode a stream. Shaderdata goes to `take_words` in batches, since there can be tens of millions of words."""
    return StreamDecoding(file, take_words).run()


def recorder(data: Ints, dialect: Dialect, cu: int, wanted: set[TokenKind] = _DECODED) -> tuple[Recorder, TokenScanner]:
    if dialect is gfx9_tokens.GFX9:
        from gpu2perfetto.inputs.amd.sqtt.gfx9 import Gfx9Recorder

        tokens = scanner(data, dialect, wanted - {TokenKind.MISC})
        return Gfx9Recorder(tokens, cu), tokens
    from gpu2perfetto.inputs.amd.sqtt.rdna import RdnaRecorder

    tokens = scanner(data, dialect, wanted)
    return RdnaRecorder(tokens, dialect), tokens


def _parts(file: File, first_size: int) -> Iterator[tuple[Ints, int, bool]]:
    """Yield overlapping parts of a stream in one padded buffer, each with its first byte and whether it is the last."""
    with file.open() as stream:
        size, first, wanted = file.size, 0, min(first_size, PART_BYTES)
        buffer = np.empty(min(size, PART_BYTES) + PADDING, np.uint8)
        while True:
            stream.seek(first)
            count = stream.readinto(buffer.data[: min(wanted, size)])  # type: ignore[attr-defined]
            buffer[count : count + PADDING] = 0
            is_last = count < wanted or first + count >= size
            yield buffer[: count + PADDING], first, is_last
            if is_last:
                return
            first, wanted = first + count - OVERLAP, PART_BYTES


class StreamDecoding:
    """A stream while it is decoded. Between its `steps`, the waves that have ended can be taken from `traced`."""

    def __init__(
        self, file: File, take_words: TakeWords, wanted: set[TokenKind] = _DECODED, first_size: int = PART_BYTES
    ) -> None:
        header, self._file, self._take_words = read_header(file), file, take_words
        self.dialect, parts = header.dialect, _parts(file, first_size)
        first = next(parts)
        self._parts = chain([first], parts)
        self.records, self._tokens = recorder(first[0], header.dialect, header.cu, wanted)
        self.traced = TracedCollector(self.records)

    def steps(self) -> Iterator[None]:
        records = self.records
        for part, first_byte, is_last in self._parts:
            self._tokens.see(part, first_byte, is_last)
            more = True
            while more:
                more = records.advance()
                self.traced.collect()
                if records.words.count:
                    self._take_words(records.words.drain())
                yield
            if records.absurd_at >= 0:
                return

    def result(self) -> DecodedStream:
        """Give what the stream holds, once the steps are done, with the traced waves that were not taken."""
        records, tokens = self.records, self._tokens
        records.finish()
        self.traced.collect()
        counts = TokenCounts(tokens.seen(*_INSTRUCTIONS), tokens.seen(TokenKind.DATA, TokenKind.DATA_IMM))
        problems = _problems(self._file, self.dialect, records, tokens)
        return DecodedStream(self.dialect, records, self.traced.take(only_finished=False), counts, problems)

    def run(self) -> DecodedStream:
        for _ in self.steps():
            pass
        return self.result()


def _problems(file: File, dialect: Dialect, records: Recorder, tokens: TokenScanner) -> list[LocatedProblem]:
    problems, split = _oddities(records, file), tokens.position < tokens.end
    if records.absurd_at >= 0:
        cause = f"is damaged: at byte {records.absurd_at // 8:,} the clock jumps by years, so the rest is left out"
        problems.append(LocatedProblem("damaged_stream", cause, file.name))
    elif (tokens.end - dialect.header_bits) % BUFFER_UNIT_BITS and (split or not records.lifetimes.count):
        cause = f"is cut short {'in the token' if split else 'before any wave,'} at byte {tokens.position // 8:,}"
        problems.append(LocatedProblem("cut_short", cause, file.name, cycle=tokens.clock))
    return problems


def _oddities(records: Recorder, file: File) -> list[LocatedProblem]:
    table = records.oddities.drain()
    problems = []
    for oddity, (noun, rest) in _ODDITIES.items():
        count, position, time = (int(table[column][oddity]) for column in ("count", "position", "time"))
        if count:
            cause = f"from byte {position // 8:,} on, passed over {counted(count, noun)}{rest}"
            problems.append(LocatedProblem(oddity.name.lower(), cause, file.name, count, cycle=time))
    return problems
