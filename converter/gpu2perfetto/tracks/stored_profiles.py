"""Writes the captures' profiles into a trace, so that `report`, `compare` and `annotate` can take the trace.

They go into packets of their own, outside the compressed ones, in a field that Perfetto passes over. So they cost no
slice and no time to load, and are found without inflating the timeline.
"""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from gpu2perfetto.common.columns import Columns
from gpu2perfetto.common.compat import zstd
from gpu2perfetto.common.options import FILTERS, Options, flag_of
from gpu2perfetto.inputs.stored import PACKET_FIELD, side_of
from gpu2perfetto.model.capture import UNKNOWN_KERNEL, Capture
from gpu2perfetto.model.code import SourceTexts
from gpu2perfetto.model.problems import LocatedProblem, merged
from gpu2perfetto.model.profile import Profile, T
from gpu2perfetto.model.profile_encoding import RecordEncoder
from gpu2perfetto.model.stored_profile import (
    VERSION,
    RecordDecoder,
    StoredCapture,
    StoreHeader,
)
from gpu2perfetto.perfetto import wire
from gpu2perfetto.perfetto.bulk import bytes_field

PIECE_BYTES = 400_000  # Perfetto asks for packets of less than 512 KB
FIRST_ROWS = 10  # of each table in a shortened profile: what a report shows by default
_PROFILE_TAG = PACKET_FIELD << 3 | 2  # a field of bytes
_ZSTD: dict[int, int] = {zstd.CompressionParameter.compression_level: 5, zstd.CompressionParameter.checksum_flag: 1}


@dataclass(eq=False)
class PackedProfiles:
    """Holds the packets to write as they are, and the problem to report if they had to shrink.

    `smallest` says that nothing more can be left out.
    """

    packets: bytes
    problems: list[LocatedProblem]
    smallest: bool


class ProfileStore:
    """Holds the profiles of one trace, compressed as they are added, so that a thousand take little memory."""

    def __init__(self) -> None:
        self._count = 0
        self._has_sources = self._has_markers = False
        self._encoder = RecordEncoder()
        self._compressor = zstd.ZstdCompressor(options=_ZSTD)
        self._records = bytearray()

    def add(self, capture: Capture, profile: Profile, sources: SourceTexts) -> None:
        """The profile is as `report` would give it, so already redacted if the trace is."""
        self._has_markers |= any(summary.words for summary in capture.summaries)
        kernels = tuple(kernel for kernel in dict.fromkeys(capture.kernels) if kernel != UNKNOWN_KERNEL)
        if profile.run is None and (side := side_of(capture.run)):  # redacted, but `compare` needs the side
            profile = replace(profile, run=side)
        # A name that redaction changed is not stored, and --kernel then goes by the profile's.
        self.add_record(StoredCapture(profile, kernels if capture.kernel == profile.kernel else (), sources))

    def add_record(self, record: StoredCapture) -> None:
        self._has_sources |= bool(record.sources)
        self._count += 1
        for piece in self._encoder.line("capture", record):
            self._records += self._compressor.compress(piece)

    def packed(self, options: Options, input_problems: Iterable[LocatedProblem], room: float) -> PackedProfiles:
        """Ends the store, with as much of the profiles as fits in `room` bytes. The problems are already redacted."""
        if not self._count:
            return PackedProfiles(b"", [], smallest=True)
        given = ((name, options.redaction.option(name, text)) for name, text in options.given if name in FILTERS)
        filters = " ".join(f"{flag_of(name)} {text}" for name, text in given)
        if self._has_markers and "markers" not in options.tracks:  # they were not even decoded
            filters = f"{filters} --tracks=-markers".strip()
        header = StoreHeader(VERSION, self._count, filters or None, None, tuple(merged(input_problems)))
        for left_out, records in self._ever_smaller():
            if len(packets := _packets(replace(header, left_out=left_out), records)) <= room:
                return PackedProfiles(packets, _omission(left_out), smallest=False)
        left_out = "the stored profile"
        packets = _packets(StoreHeader(VERSION, 0, None, left_out, ()), b"")
        return PackedProfiles(packets, _omission(left_out), smallest=True)

    def _ever_smaller(self) -> Iterator[tuple[str | None, bytes]]:
        """Yield the compressed records, whole and then with more and more left out, and what that is."""
        whole = self._finished()
        yield None, whole
        source = "the source text and " if self._has_sources else ""
        if self._has_sources:
            yield "the stored profile's source text", _rewritten(whole, lambda profile: profile)
        for rows in (FIRST_ROWS, 1):
            kept = "row" if rows == 1 else f"{rows} rows"
            left_out = f"{source}the stored profile's listing, and all but the first {kept} of its long tables"
            yield left_out, _rewritten(whole, partial(_shortened, rows=rows))

    def _finished(self) -> bytes:
        return bytes(self._records + self._compressor.flush())


def _rewritten(records: bytes, shrink: Callable[[Profile], Profile]) -> bytes:
    store, decoder = ProfileStore(), RecordDecoder()
    with zstd.ZstdFile(io.BytesIO(records)) as lines:
        for line in lines:
            record = decoder.record(decoder.parse(line)["capture"], StoredCapture)
            store.add_record(StoredCapture(shrink(record.profile), record.kernels, {}))
    return store._finished()


def _shortened(profile: Profile, rows: int) -> Profile:
    """The tables have their largest rows first. The main loop stays, since a report tells its budget."""
    return replace(
        profile,
        listing=profile.listing.take([]),
        iteration_instructions=profile.iteration_instructions.take([]),
        iteration_matrix=profile.iteration_matrix.take([]),
        causes=tuple(replace(cause, pcs=cause.pcs[:rows]) for cause in profile.causes[:rows]),
        instructions=_first(profile.instructions, rows),
        source_lines=profile.source_lines.take(
            _first_and_largest(profile.source_lines.column("simd_cycles").tolist(), rows)
        ),
        mnemonics=profile.mnemonics[:rows],
        waits=_first(profile.waits, rows),
        loops=tuple(
            profile.loops[at] for at in _first_and_largest([loop.main + loop.share for loop in profile.loops], rows + 1)
        ),
        markers=profile.markers[:rows],
    )


def _first(table: Columns[T], count: int) -> Columns[T]:
    return table.take(range(min(count, len(table))))


def _first_and_largest(sizes: list[float], count: int) -> list[int]:
    """A report ranks some tables by another figure than their own order."""
    rows = range(len(sizes))
    return sorted({*rows[:count], *sorted(rows, key=lambda row: -sizes[row])[:count]})


def _omission(left_out: str | None) -> list[LocatedProblem]:
    cause = f"left out {left_out} to stay within --max-size, so report, compare and annotate need the capture for that"
    return [LocatedProblem("budget", cause)] if left_out else []


def _packets(header: StoreHeader, records: bytes) -> bytes:
    stored = zstd.compress(b"".join(RecordEncoder().line("header", header)), options=_ZSTD) + records
    pieces = (stored[first : first + PIECE_BYTES] for first in range(0, len(stored), PIECE_BYTES))
    return b"".join(bytes_field(wire.PACKET, bytes_field(_PROFILE_TAG, piece)) for piece in pieces)
