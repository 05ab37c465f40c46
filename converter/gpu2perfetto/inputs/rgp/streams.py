"""A first, quick pass over one SE's stream: its waves, launches, marker words and clock samples."""

from bisect import bisect_left
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gpu2perfetto.inputs.amd.events import EventType
from gpu2perfetto.inputs.amd.raw.survey import waves_of
from gpu2perfetto.inputs.amd.sqtt import gfx9_tokens, stream
from gpu2perfetto.inputs.amd.sqtt.header import HEADER_BYTES, read_header
from gpu2perfetto.inputs.amd.sqtt.layout import Dialect, from_bits
from gpu2perfetto.inputs.amd.sqtt.scanner import PADDING
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.rgp.contents import Api, StreamChunk
from gpu2perfetto.inputs.rgp.launches import REGISTERS, Launches, Writes, by_queue, launches_in
from gpu2perfetto.inputs.rgp.parts import FileInMemory
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.se_trace import NOT_RESUMED, Waves
from gpu2perfetto.model.table import Ints

GFX8_FORMAT, GFX9_FORMAT = 5, 6
GFX9_HEADER = {"magic": 0x11, "family": 4, "simd_mask": 15}
GFX9_CUS = 16
SAMPLE_BITS = {10: 48, 11: 36}  # how much of the realtime counter a sample holds, by generation
LATER_SAMPLE_BITS = 52
SPARE_SAMPLES = 2
UNIT_BYTES = stream.BUFFER_UNIT_BITS // 8  # a stream is a whole number of these


@dataclass(frozen=True, eq=False)
class SurveyedStream:
    """One SE's stream. `lifetimes` has its waves in the order of their starts, as the decoder's columns.

    `realtime` has rows of (cycle, tick). `jumps` has the addresses to which traced waves jumped, in order of time.
    `traced_share` is each wave's share of the traced waves' cycles, by which its part of the `tokens` is guessed.
    """

    se: int
    file: File
    dialect: Dialect
    lifetimes: dict[str, Ints]
    launches: Launches
    writes: dict[int, Writes]  # by queue
    realtime: Ints
    jumps: dict[str, Ints]
    losses: Ints
    tokens: stream.TokenCounts
    traced_share: Ints
    problems: list[LocatedProblem]

    def waves(self, rows: Ints, kernel: Ints | int = 0) -> tuple[Waves, Ints]:
        """These rising rows of `lifetimes` as the model's waves, and the row there of each."""
        lifetimes = {name: column[rows] for name, column in self.lifetimes.items()}
        resumes = lifetimes["resumes"]
        lifetimes["resumes"] = np.where(resumes > NOT_RESUMED, np.searchsorted(rows, resumes), resumes)
        return waves_of(lifetimes, np.broadcast_to(kernel, len(rows)))

    def samples_around(self, begin: int, end: int) -> Ints:
        """The rows of `realtime` that a stretch of cycles needs, with enough to spare for the clock's rate."""
        first, stop = (bisect_left(self.realtime[:, 0], cycle) for cycle in (begin, end))
        return self.realtime[max(0, first - SPARE_SAMPLES) : stop + SPARE_SAMPLES]

    def jumps_between(self, begin: int, end: int) -> list[int]:
        first, stop = self.jumps["time"].searchsorted([begin, end + 1]).tolist()
        return list(set(self.jumps["address"][first:stop].tolist()))

    def ticks_at(self, cycles: Ints) -> Ints:
        """The realtime ticks at these cycles, roughly. Without clock samples, the cycles stand in."""
        return np.interp(cycles, *self.realtime.T) if len(self.realtime) else cycles.astype(np.float64)


def survey_stream(chunk: StreamChunk, api: Api, known_tick: int | None) -> SurveyedStream:
    """Survey a stream. `known_tick` is any value that the GPU's counter had at about that time."""
    file = _decodable(chunk, api)
    surveyed = stream.survey(file, registers=REGISTERS)
    records, dialect = surveyed.records, surveyed.dialect
    lifetimes, targets, events = records.lifetimes.drain(), records.targets.drain(), records.events.drain()
    writes = by_queue(Writes(**records.writes.drain()))
    launches = Launches.joined([launches_in(each) for each in writes.values()])
    cycles, samples = records.realtime.drain().values()
    ticks = unwrapped(samples, SAMPLE_BITS.get(dialect.generation, LATER_SAMPLE_BITS), known_tick)
    jumped = ~np.isin(targets["address"], lifetimes["address"])
    jumps = {name: column[jumped] for name, column in targets.items()}
    losses = np.sort(events["time"][events["type"] == EventType.PACKET_LOSS])
    realtime = np.column_stack([cycles, ticks])
    traced_cycles = (lifetimes["end"] - lifetimes["begin"] + 1) * np.isin(lifetimes["begin"], targets["time"])
    return SurveyedStream(
        se=chunk.se,
        file=file,
        dialect=dialect,
        lifetimes=lifetimes,
        launches=launches,
        writes=writes,
        realtime=realtime,
        jumps=jumps,
        losses=losses,
        tokens=surveyed.tokens,
        traced_share=traced_cycles / max(1.0, traced_cycles.sum(dtype=np.float64)),
        problems=surveyed.problems,
    )


def unwrapped(samples: Ints, bits: int, known_tick: int | None) -> Ints:
    """Give each sample the high bits that bring it nearest to the known tick.

    With none, the samples only have to agree among the SEs, so the counter is taken to be in its first period.
    """
    period = 2**bits
    if known_tick is None:
        first = int(samples[0]) if len(samples) else 0
        return np.where(samples < first - period // 2, samples + period, samples)
    ticks: Ints = known_tick + (samples - known_tick + period // 2) % period - period // 2
    return ticks


def _decodable(chunk: StreamChunk, api: Api) -> File:
    if chunk.format == GFX9_FORMAT:
        return _with_header(chunk)
    return mended(chunk.tokens) if api == Api.HIP else chunk.tokens


def _with_header(chunk: StreamChunk) -> File:
    """A gfx9 stream with the header that rocprofv3 would write, and that the hardware does not."""
    return chunk.tokens.with_prefix(from_bits(gfx9_tokens.HEADER.build(GFX9_HEADER | {"cu": chunk.cu % GFX9_CUS})))


def mended(file: File) -> File:
    """Mend a stream of tinygrad, which joins those of all its launches end to end.

    The hardware can stop in the middle of a token, which would then swallow the next stream's header. So zeros, which
    are no-ops, take the place of each cut token.
    """
    dialect, joins = read_header(file).dialect, _joins(file)
    if len(joins) < 2:
        return file
    data = bytearray(file.read())
    for begin, end in pairwise(joins):
        scanner = stream.scanner(np.frombuffer(data[begin:end] + bytes(PADDING), np.uint8), dialect, ())
        next(scanner.tokens(), None)  # none is wanted, so this goes to the end
        byte, bit = divmod(8 * begin + scanner.position, 8)
        if byte < end:
            data[byte:end] = bytes([data[byte] % 2**bit]).ljust(end - byte, b"\0")
    return FileInMemory(file, bytes(data))


def _joins(file: File) -> list[int]:
    """The offsets at which the stream's first header stands."""
    joins: list[int] = []
    header, offset = np.frombuffer(file.head[:HEADER_BYTES], np.uint64), 0
    with file.open() as tokens:
        while part := tokens.read(stream.PART_BYTES):
            firsts = np.frombuffer(part, np.uint64, len(part) // HEADER_BYTES)[:: UNIT_BYTES // HEADER_BYTES]
            joins += (offset + UNIT_BYTES * np.flatnonzero(firsts == header)).tolist()
            offset += len(part)
    return joins
