"""Reads an SE's words as markers, a few slots at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gpu2perfetto import limits
from gpu2perfetto.errors import LimitError
from gpu2perfetto.inputs.amd.markers import address_traces, stack
from gpu2perfetto.inputs.amd.markers.clocks import Delays
from gpu2perfetto.inputs.amd.markers.funcmap import FLAG_BITS, WORD_BITS, Funcmap
from gpu2perfetto.inputs.amd.markers.words import WordRows, Words
from gpu2perfetto.model.markers import NO_VALUE, MarkerKind, MarkerName, MarkerRows, Markers
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.se_trace import NOT_RESUMED, SAVE_UNSEEN, Waves
from gpu2perfetto.model.table import Flags, Ints, Table, run_starts

POINT, EXIT, ENTER = 0, 1, 2  # a word's flag bits; both together exit and then enter
FLAG_MASK = (1 << FLAG_BITS) - 1
RAW = MarkerName("shaderdata", MarkerKind.WORD)
NO_WAVE = -1


@dataclass(frozen=True)
class Rules:
    """`tables` has one for each kernel, or None where its words are to stay raw."""

    tables: list[Funcmap | None]
    generation: int
    chip: str
    lane_addresses: bool


@dataclass(frozen=True)
class Headers(Table):
    """`word` is the position among the words. `clock` is -1 unless the header is packed."""

    word: Ints
    received: Ints  # payload words
    wave: Ints
    time: Ints
    action: Ints
    id: Ints
    clock: Ints
    expected: Ints


@dataclass(frozen=True)
class Owned(Table):
    """Words in order of wave. A wave that was saved and restored has all of its words under its first row."""

    wave: Ints
    time: Ints
    value: Ints
    immediate: Flags


class Decoder:
    def __init__(
        self, words: Words, waves: Waves, kept: Flags, losses: Ints, rules: Rules, file: str, problems: list[Problem]
    ) -> None:
        self._words, self._waves, self._kept, self._rules, self._file = words, waves, kept, rules, file
        self._table_problems = problems
        self._root = np.arange(len(waves))
        self._end = waves.end.copy()
        for row in np.flatnonzero(waves.resumes > NOT_RESUMED):
            self._root[row] = self._root[waves.resumes[row]]
            self._end[self._root[row]] = waves.end[row]
        self._tables = list(dict.fromkeys(rules.tables))
        self._table_of = np.array([self._tables.index(table) for table in rules.tables])[waves.kernel]
        # After a loss, nothing says where the payloads of the waves that were resident end.
        loss = np.append(losses, limits.CYCLE)[np.searchsorted(losses, waves.begin, "right")]
        framed = np.array([table is not None for table in self._tables])[self._table_of]
        self._deaf_from = np.where(framed & (loss <= self._end), loss, limits.CYCLE)

    def markers(self) -> Iterator[Markers]:
        delays = Delays()
        if any(table and table.clock_bits for table in self._tables):
            for chunk in self._words.chunks():
                for table, words in self._by_table(self._owned(chunk, [])):
                    if table and table.clock_bits:
                        headers = self._headers(words, table)
                        delays.observe(table, self._waves.wave_slot[headers.wave], headers.time, headers.clock)
        problems = list(self._table_problems)
        for chunk in self._words.chunks():
            for table, words in self._by_table(self._owned(chunk, problems)):
                words = words.take(self._kept[words.wave])
                yield self._named(words, table, delays, problems) if table else self._raw(words, problems)
                problems = []
        if problems:
            yield Markers([], MarkerRows.empty(), np.empty(0, np.int64), problems=problems)

    def _problem(self, kind: str, what: str, times: Ints) -> list[Problem]:
        return [Problem(kind, what, self._file, len(times), True, cycle=int(times[0]))] if len(times) else []

    def _owned(self, words: WordRows, problems: list[Problem]) -> Owned:
        """A word belongs to the wave that started last in its slot, even if that wave has ended."""
        waves, wave = self._waves, np.empty(len(words), np.int64)
        for first, stop in pairwise([*run_starts(words.wave_slot).tolist(), len(words)]):
            low, high = np.searchsorted(waves.wave_slot, [int(words.wave_slot[first]), int(words.wave_slot[first]) + 1])
            owners = np.where(waves.started[low:high], self._root[low:high], NO_WAVE)
            owners[waves.resumes[self._root[low:high]] == SAVE_UNSEEN] = NO_WAVE
            latest = np.searchsorted(waves.begin[low:high], words.time[first:stop], "right")
            wave[first:stop] = np.append(NO_WAVE, owners)[latest]
        cause = "has shaderdata words with no owner: their wave's start is not in the trace"
        problems += self._problem("marker_no_owner", cause, words.time[wave == NO_WAVE])
        owned = Owned(wave, words.time, words.value, words.immediate).take(wave != NO_WAVE)
        deaf = owned.time >= self._deaf_from[owned.wave]
        cause = "has marker words that cannot be read, because their wave was running at a packet loss"
        problems += self._problem("marker_after_loss", cause, owned.time[deaf])
        owned = owned.take(~deaf) if deaf.any() else owned
        return owned if (owned.wave[1:] >= owned.wave[:-1]).all() else owned.take(np.argsort(owned.wave, kind="stable"))

    def _by_table(self, words: Owned) -> Iterator[tuple[Funcmap | None, Owned]]:
        table = self._table_of[words.wave]
        for number in np.flatnonzero(np.bincount(table)):
            yield self._tables[number], words.take(table == number)

    def _raw(self, words: Owned, problems: list[Problem]) -> Markers:
        zeros = np.zeros(len(words), np.int64)
        rows = MarkerRows(words.wave, zeros, words.time, words.time, zeros, words.value.astype(np.int64), zeros == 0)
        return Markers([RAW], rows, zeros[:0], problems=problems)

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
        """Early tables, and rocprofv3's JSON, do not give the counts of address traces, which their names imply."""
        lanes = table.lanes or (64 if self._rules.generation == 9 else 32)
        shapes = ((number, address_traces.shape_of(entry.name)) for number, entry in table.entries.items())
        return {number: shape.words(lanes) for number, shape in shapes if shape} | table.payloads

    def _named(self, words: Owned, table: Funcmap, delays: Delays, problems: list[Problem]) -> Markers:
        headers = self._headers(words, table)
        time = headers.time
        if table.clock_bits:
            time = delays.corrected(
                table, self._waves, headers.wave, time, np.where(headers.expected, -1, headers.clock)
            )
        depth, closer, unmatched = stack.pair(headers.wave, headers.action.astype(np.uint8))
        if depth.max(initial=0) > limits.MARKER_DEPTH:
            raise LimitError(
                f"{self._file}: at cycle {time[depth.argmax()]:,}, markers nest deeper than the limit of "
                f"{limits.MARKER_DEPTH}; exits may be missing. --tracks=-markers converts the rest"
            )
        is_scope = headers.action & ENTER > 0
        unclosed, cut = is_scope & (closer < 0), headers.received < headers.expected
        last_word = np.searchsorted(words.wave, headers.wave[unclosed], "right") - 1
        end = np.where(is_scope, time[closer], time)
        end[unclosed] = np.maximum(self._end[headers.wave[unclosed]], words.time[last_word])
        problems += self._problem(
            "marker_unmatched_exit", "has unmatched exits: marker exits with no open scope", time[unmatched > 0]
        )
        problems += self._problem("marker_payload_cut", "has markers whose payload is cut off", time[cut])
        if unclosed.any():
            cause = "has marker scopes that never closed, drawn to the end of their wave as unfinished"
            problems.append(
                Problem("marker_unfinished", cause, self._file, int(unclosed.sum()), cycle=int(time[unclosed][0]))
            )

        drawn = headers.action != EXIT
        keys, name = np.unique(2 * headers.id[drawn] + ~is_scope[drawn], return_inverse=True)
        names = [_name(table, key // 2, MarkerKind(key % 2)) for key in keys.tolist()]
        headers = headers.take(drawn)
        is_trace = np.array([address_traces.shape_of(each.name) is not None for each in names], np.bool_)[name]
        first_word = words.value[np.minimum(headers.word + 1, len(words) - 1)].astype(np.int64)
        value = np.where((headers.received > 0) & ~is_trace, first_word, NO_VALUE)
        rows = MarkerRows(
            headers.wave, name, time[drawn], np.maximum(end, time)[drawn], depth[drawn], value, ~(unclosed | cut)[drawn]
        )
        texts = {
            row: {"payload": " ".join(map(hex, words.value[headers.word[row] + 1 :][: headers.received[row]].tolist()))}
            for row in np.flatnonzero((headers.received > 1) & ~is_trace).tolist()
        }
        traces = np.flatnonzero(is_trace & (headers.received == headers.expected))
        described, args, lanes = address_traces.describe(
            names,
            name,
            traces,
            headers.word + 1,
            headers.expected,
            words.value,
            self._rules.chip,
            self._rules.lane_addresses,
        )
        return Markers(names, rows, described, args, texts | lanes, problems)


def _name(table: Funcmap, number: int, kind: MarkerKind) -> MarkerName:
    entry = table.entries.get(number)
    return MarkerName(entry.name, kind, entry.location) if entry else MarkerName(f"#{number}", kind)
