"""Reads an SE's words as markers, a few slots at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from gpu2perfetto.common import limits
from gpu2perfetto.common.errors import LimitError
from gpu2perfetto.inputs.amd.markers import address_traces, stack
from gpu2perfetto.inputs.amd.markers.clocks import Delays
from gpu2perfetto.inputs.amd.markers.funcmap import FLAG_BITS, WORD_BITS, Funcmap
from gpu2perfetto.inputs.amd.markers.words import WordRows, Words
from gpu2perfetto.model.markers import NO_VALUE, MarkerKind, MarkerName, MarkerRows, Markers
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.se_trace import NOT_RESUMED, SAVE_UNSEEN, Waves
from gpu2perfetto.model.table import Flags, Ints, Table, numbered, run_starts

EXIT, ENTER = 1, 2  # a word's flag bits; a point has neither, and both together exit and then enter
FLAG_MASK = (1 << FLAG_BITS) - 1
RAW = MarkerName("shaderdata", MarkerKind.WORD)
NO_WAVE = -1


@dataclass(frozen=True)
class Rules:
    """How to read a capture's words. `tables` has one for each kernel, or None where its words are to stay raw."""

    tables: list[Funcmap | None]
    generation: int
    chip: str
    lane_addresses: bool


@dataclass(eq=False)
class Headers(Table):
    """The words that begin markers. `word` is the position among the words; `clock` is -1 unless it is packed."""

    word: Ints
    received: Ints  # payload words
    wave: Ints
    time: Ints
    action: Ints
    id: Ints
    clock: Ints
    expected: Ints


@dataclass(eq=False)
class Owned(Table):
    """Words in order of wave. A wave that was saved and restored has all of its words under its first row."""

    wave: Ints
    time: Ints
    value: Ints
    immediate: Flags


@dataclass(frozen=True)
class _WaveWords:
    """The words of some waves that share a table: in one part, or in several if they are one long wave's."""

    table: Funcmap | None
    parts: Sequence[Callable[[], Owned]]
    words: int


@dataclass(frozen=True)
class _Paired:
    """One part's headers, numbered from `first` on, with their exits found as far as they are in this part.

    `late_ends` has the ends of earlier parts' scopes that close here, by their number.
    """

    words: Owned
    headers: Headers
    first: int
    time: Ints
    end: Ints
    depth: Ints
    unclosed: Flags
    unmatched: Flags
    late_ends: dict[int, int]


class Decoder:
    """The reader of one SE's markers. `_root` has each wave's first row, before any context save."""

    def __init__(
        self,
        words: Words,
        waves: Waves,
        kept: Flags,
        losses: Ints,
        rules: Rules,
        file: str,
        problems: list[LocatedProblem],
    ) -> None:
        self._words, self._waves, self._kept, self._rules, self._file = words, waves, kept, rules, file
        self._table_problems = problems
        self._root = np.arange(len(waves))
        self._end = waves.end.copy()
        for row in np.flatnonzero(waves.resumes > NOT_RESUMED):
            self._root[row] = self._root[waves.resumes[row]]
            self._end[self._root[row]] = waves.end[row]
        replaced = np.where(np.diff(waves.wave_slot, append=-1) == 0, np.roll(waves.begin, -1), 2 * limits.CYCLE)
        self._owns_until = np.zeros(len(waves), np.int64)
        np.maximum.at(self._owns_until, self._root, replaced)
        self._tables = list(dict.fromkeys(rules.tables))
        self._table_of = np.array([self._tables.index(table) for table in rules.tables])[waves.kernel]
        # After a loss, nothing says where the payloads of the waves that were resident end.
        loss = np.append(losses, limits.CYCLE)[np.searchsorted(losses, waves.begin, "right")]
        framed = np.array([table is not None for table in self._tables])[self._table_of]
        self._unreadable_from = np.where(framed & (loss <= self._end), loss, limits.CYCLE)

    def markers(self) -> Iterator[Markers]:
        delays, words = Delays(), len(self._words)
        if any(table and table.clock_bits for table in self._tables):
            for waves in self._waves_in_turn([]):
                if (table := waves.table) and table.clock_bits:
                    for _, headers in self._sections(waves, table):
                        delays.observe(table, self._waves.wave_slot[headers.wave], headers.time, headers.clock)
        problems = list(self._table_problems)
        for waves in self._waves_in_turn(problems):
            chunks = self._named(waves, waves.table, delays, problems) if waves.table else self._raw(waves)
            for number, markers in enumerate(chunks):
                yield replace(markers, problems=problems.copy(), share=waves.words / words, continues=number > 0)
                problems.clear()
        if problems:
            yield Markers([], MarkerRows.empty(), np.empty(0, np.int64), problems=problems)

    def _waves_in_turn(self, problems: list[LocatedProblem]) -> Iterator[_WaveWords]:
        """Give the words by wave. A wave that may go on in the next chunk is held back, to be read again."""
        held: dict[int, list[tuple[Callable[[], Owned], int]]] = {}
        for read, goes_on in self._words.chunks():
            words = self._owned(rows := read(), problems)
            waves = words.wave[run_starts(words.wave)].tolist() if goes_on or held else []
            last_time = int(rows.time.max(initial=0))
            going_on = {wave for wave in [*waves, *held] if goes_on and self._owns_until[wave] > last_time}
            for wave in going_on.union(held).intersection(waves):
                in_wave = words.wave == wave
                held.setdefault(wave, []).append((partial(self._of_wave, read, wave), int(in_wave.sum())))
                words = words.take(~in_wave)
            for wave in sorted(held.keys() - going_on):
                parts, counts = zip(*held.pop(wave), strict=True)
                yield _WaveWords(self._tables[self._table_of[wave]], parts, sum(counts))
            for table, of_table in self._by_table(words):
                yield _WaveWords(table, [partial(lambda words: words, of_table)], len(of_table))

    def _of_wave(self, read: Callable[[], WordRows], wave: int) -> Owned:
        words = self._owned(read(), [])
        return words if words.wave[0] == words.wave[-1] else words.take(words.wave == wave)

    def _problem(self, kind: str, what: str, times: Ints) -> list[LocatedProblem]:
        return [LocatedProblem(kind, what, self._file, len(times), cycle=int(times[0]))] if len(times) else []

    def _owned(self, words: WordRows, problems: list[LocatedProblem]) -> Owned:
        """Give each word to the wave that started last in its slot, even if that wave has ended."""
        waves, wave = self._waves, np.empty(len(words), np.int64)
        for first, stop in pairwise([*run_starts(words.wave_slot).tolist(), len(words)]):
            low, high = np.searchsorted(waves.wave_slot, [int(words.wave_slot[first]), int(words.wave_slot[first]) + 1])
            owners = np.where(waves.started[low:high], self._root[low:high], NO_WAVE)
            owners[waves.resumes[self._root[low:high]] == SAVE_UNSEEN] = NO_WAVE
            latest = np.searchsorted(waves.begin[low:high], words.time[first:stop], "right")
            wave[first:stop] = np.append(NO_WAVE, owners)[latest]
        cause = "has shaderdata words with no owner: their wave's start is not in the trace"
        problems += self._problem("marker_no_owner", cause, words.time[wave == NO_WAVE])
        owned = Owned(wave, words.time, words.value, words.immediate)
        owned = owned.take(wave != NO_WAVE) if wave.min(initial=0) == NO_WAVE else owned
        unreadable = owned.time >= self._unreadable_from[owned.wave]
        cause = "has marker words that cannot be read, because their wave was running at a packet loss"
        problems += self._problem("marker_after_loss", cause, owned.time[unreadable])
        owned = owned.take(~unreadable) if unreadable.any() else owned
        return owned if (owned.wave[1:] >= owned.wave[:-1]).all() else owned.take(np.argsort(owned.wave, kind="stable"))

    def _by_table(self, words: Owned) -> Iterator[tuple[Funcmap | None, Owned]]:
        table = self._table_of[words.wave]
        numbers = np.flatnonzero(np.bincount(table))
        for number in numbers:
            yield self._tables[number], words if len(numbers) == 1 else words.take(table == number)

    def _wanted(self, words: Owned) -> Owned:
        return words if self._kept.all() else words.take(self._kept[words.wave])

    def _raw(self, waves: _WaveWords) -> Iterator[Markers]:
        for read in waves.parts:
            words = self._wanted(read())
            zeros, values = np.zeros(len(words), np.int64), words.value.astype(np.int64)
            rows = MarkerRows(words.wave, zeros, words.time, words.time, zeros, values, zeros == 0)
            yield Markers([RAW], rows, zeros[:0], long_wave_markers=waves.words if len(waves.parts) > 1 else 0)

    def _sections(self, waves: _WaveWords, table: Funcmap) -> Iterator[tuple[Owned, Headers]]:
        """Yield the words of each part with their headers. A marker whose payload runs on goes with the next part."""
        rest: list[Owned] = []
        for read in waves.parts:
            words = Owned.joined([*rest, read()])
            headers, rest = self._headers(words, table), []
            if read is not waves.parts[-1] and len(headers) and headers.received[-1] < headers.expected[-1]:
                rest, headers = [words.take(slice(headers.word[-1], None))], headers.take(slice(-1))
            yield words, headers

    def _headers(self, words: Owned, table: Funcmap) -> Headers:
        value = words.value.astype(np.int64)
        action, number, clock = value & FLAG_MASK, value >> FLAG_BITS, np.full(len(value), -1)
        if table.clock_bits:
            narrow = number & (1 << WORD_BITS - FLAG_BITS - table.clock_bits) - 1
            packed = ~words.immediate & (np.isin(narrow, list(table.entries)) | ((narrow == 0) & (action == EXIT)))
            number, clock = (
                np.where(packed, narrow, number),
                np.where(packed, value >> WORD_BITS - table.clock_bits, -1),
            )
        ids, counts = np.array(sorted(self._payloads(table).items()) or [(0, 0)]).T
        at = np.searchsorted(ids, number).clip(max=len(ids) - 1)
        expected = np.where((ids[at] == number) & (action != EXIT) & (number > 0), counts[at], 0)
        word, received = stack.frame(words.wave, expected).values()
        meant = (number[word] > 0) | (action[word] == EXIT)  # the other words with id 0 are reserved
        word = word[meant]
        columns = (column[word] for column in (words.wave, words.time, action, number, clock, expected))
        return Headers(word, received[meant], *columns)

    def _payloads(self, table: Funcmap) -> dict[int, int]:
        """Give each id's payload count. Where a table lacks that of an address trace, its name implies it."""
        lanes = table.lanes or (64 if self._rules.generation == 9 else 32)
        shapes = ((number, address_traces.shape_of(entry.name)) for number, entry in table.entries.items())
        return {number: shape.words(lanes) for number, shape in shapes if shape} | table.payloads

    def _paired(self, waves: _WaveWords, table: Funcmap, delays: Delays) -> Iterator[_Paired]:
        """Pair enters with exits. The scopes that a part leaves open go in front of the next one's headers."""
        still_open, first, floor = np.empty(0, np.int64), 0, 0
        for words, headers in self._sections(waves, table):
            headers = headers if self._kept.all() else headers.take(self._kept[headers.wave])
            time, before = headers.time, len(still_open)
            if table.clock_bits:
                clock = np.where(headers.expected, -1, headers.clock)
                time = delays.corrected(table, self._waves, headers.wave, time, clock, floor)
                floor = int(time.max(initial=floor))
            wave = np.append(np.full(before, words.wave[0]), headers.wave) if before else headers.wave
            action = np.append(np.full(before, ENTER), headers.action).astype(np.uint8)
            depth, closer, unmatched = stack.pair(wave, action)
            if depth.max(initial=0) > limits.MARKER_DEPTH:
                raise LimitError(
                    f"{self._file}: at cycle {time[depth.argmax() - before]:,}, markers nest deeper than the limit of "
                    f"{limits.MARKER_DEPTH}; exits may be missing. --tracks=-markers converts the rest"
                )
            unclosed = (action & ENTER > 0) & (closer < 0)
            closed = np.flatnonzero(~unclosed[:before])
            late_ends = dict(zip(still_open[closed].tolist(), time[closer[closed] - before].tolist(), strict=True))
            end = time[np.where(closer[before:] < 0, np.arange(len(time)), closer[before:] - before)]
            marks = depth[before:], unclosed[before:], unmatched[before:] > 0
            still_open = np.append(still_open[unclosed[:before]], first + np.flatnonzero(unclosed[before:]))
            yield _Paired(words, headers, first, time, end, *marks, late_ends)
            first += len(headers)

    def _named(
        self, waves: _WaveWords, table: Funcmap, delays: Delays, problems: list[LocatedProblem]
    ) -> Iterator[Markers]:
        """Make the markers. A long wave is gone through twice, first for the ends of scopes that outlast a part."""
        late_ends: dict[int, int] = {}
        last_time = count = 0
        for paired in self._paired(waves, table, delays) if len(waves.parts) > 1 else ():
            late_ends |= paired.late_ends
            last_time = int(paired.words.time.max(initial=last_time))
            count += int(np.count_nonzero(paired.headers.action != EXIT))
        for paired in self._paired(waves, table, delays):
            for row in np.flatnonzero(paired.unclosed).tolist() if late_ends else ():
                if paired.first + row in late_ends:
                    paired.end[row], paired.unclosed[row] = late_ends[paired.first + row], False
            wave = paired.headers.wave[paired.unclosed]
            last_word = paired.words.time[np.searchsorted(paired.words.wave, wave, "right") - 1]
            paired.end[paired.unclosed] = np.maximum(self._end[wave], np.maximum(last_word, last_time))
            problems += self._faults(paired)
            yield replace(self._described(paired, table), long_wave_markers=count)

    def _faults(self, paired: _Paired) -> list[LocatedProblem]:
        time, cut = paired.time, paired.headers.received < paired.headers.expected
        unmatched = "has unmatched exits: marker exits with no open scope"
        unclosed = "has marker scopes that never closed, drawn to the end of their wave as unfinished"
        return [
            *self._problem("marker_unmatched_exit", unmatched, time[paired.unmatched]),
            *self._problem("marker_payload_cut", "has markers whose payload is cut off", time[cut]),
            *self._problem("marker_unfinished", unclosed, time[paired.unclosed]),
        ]

    def _described(self, paired: _Paired, table: Funcmap) -> Markers:
        """Return the markers with their names, values and payloads."""
        words, drawn = paired.words, np.flatnonzero(paired.headers.action != EXIT)
        headers, time = paired.headers.take(drawn), paired.time[drawn]
        keys, name = numbered(2 * headers.id + (headers.action & ENTER == 0))
        names = [_name(table, key // 2, MarkerKind(key % 2)) for key in keys.tolist()]
        is_trace = np.array([address_traces.shape_of(each.name) is not None for each in names], np.bool_)[name]
        first_word = words.value[np.minimum(headers.word + 1, len(words) - 1)].astype(np.int64)
        value = np.where((headers.received > 0) & ~is_trace, first_word, NO_VALUE)
        finished = ~paired.unclosed[drawn] & (headers.received >= headers.expected)
        end = np.maximum(paired.end[drawn], time)
        rows = MarkerRows(headers.wave, name, time, end, paired.depth[drawn], value, finished)
        texts = {
            row: {"payload": " ".join(map(hex, words.value[headers.word[row] + 1 :][: headers.received[row]].tolist()))}
            for row in np.flatnonzero((headers.received > 1) & ~is_trace).tolist()
        }
        traces = np.flatnonzero(is_trace & (headers.received == headers.expected))
        first, rules = headers.word + 1, self._rules
        args, lanes = address_traces.describe(
            names, name, traces, first, headers.expected, words.value, rules.chip, rules.lane_addresses
        )
        return Markers(names, rows, traces, args, texts | lanes)


def _name(table: Funcmap, number: int, kind: MarkerKind) -> MarkerName:
    entry = table.entries.get(number)
    return MarkerName(entry.name, kind, entry.location) if entry else MarkerName(f"#{number}", kind)
