"""Reads one SE of a decoded folder."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import simdjson

from gpu2perfetto import limits
from gpu2perfetto.errors import InputError
from gpu2perfetto.model.capture import WaveFilter
from gpu2perfetto.model.code import UNPLACED
from gpu2perfetto.model.engine import (
    CUS,
    NOT_RESUMED,
    SIMDS,
    SLOTS,
    Category,
    Counters,
    Engine,
    Instructions,
    OtherSimd,
    States,
    Waves,
    place_of,
)
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.table import Ints
from gpu2perfetto.readers import jsonfile
from gpu2perfetto.readers.amd import engines
from gpu2perfetto.readers.amd.catalogue import CODE, INDEX
from gpu2perfetto.readers.amd.code.listing import Listing
from gpu2perfetto.readers.amd.decoded.index import Index, WaveFile
from gpu2perfetto.readers.amd.decoded.occupancy import Occupancy
from gpu2perfetto.readers.amd.decoded.wave_files import TracedWave, read_wave
from gpu2perfetto.readers.amd.markers.tables import MarkerTables
from gpu2perfetto.readers.amd.markers.words import Words
from gpu2perfetto.readers.files import File
from gpu2perfetto.readers.jsonfile import integer_rows, within
from gpu2perfetto.text import counted

T = TypeVar("T")

SHADERDATA_COLUMNS = ("time", "value", "cu", "simd", "wave_id", "flags")
OTHER_SIMD_COLUMNS = ("time", "duration", "category")
BANKS = 4


@dataclass(frozen=True)
class Folder:
    files: dict[str, File]
    index: Index
    occupancy: Occupancy
    unknown_kernel: int
    listing: Listing
    marker_tables: MarkerTables

    def engine(self, se: int, keep: WaveFilter) -> Engine:
        problems: list[Problem] = []
        occupancy_name = self._name("occupancy.json")
        waves = self.occupancy.waves.get(se, Waves.empty())
        traced = self._traced(se, waves, keep, problems)
        waves, row_of_traced = self._joined(waves, traced)
        words, counters, other_simd = (
            self._words(se, problems),
            self._counters(se, problems),
            self._other_simd(se, problems),
        )
        ends = [own.instructions.time + own.instructions.duration for own in traced if not waves.finished.all()]
        waves = engines.ended_at_last_seen(waves, [*ends, counters.time, other_simd.time, words.last_times])
        kept = keep(waves)
        rows = sorted((row, n) for n, row in enumerate(row_of_traced) if kept[row])
        instructions, states = _tables([traced[n] for _, n in rows], np.array([row for row, _ in rows], np.int32))
        happenings = self.occupancy.of(se)
        problems += engines.loss_problems(happenings.losses, occupancy_name) + engines.wave_problems(
            waves, occupancy_name
        )
        problems += self._unplaced(instructions, [traced[n] for _, n in rows])
        source = self._name(next(iter(self.index.shaderdata.get(se, [])), INDEX))
        markers = self.marker_tables.decoder(words, waves, kept, happenings.losses, source)
        return Engine(se, waves, kept, instructions, states, counters, other_simd, happenings.events, problems, markers)

    def _name(self, name: str) -> str:
        return os.path.join(os.path.dirname(self.files[INDEX].name), name)

    def _each(self, names: Sequence[str], read: Callable[[File, int], T], problems: list[Problem]) -> Iterator[T]:
        """What `read` makes of each of the files that is there and usable."""
        missing = [name for name in names if name not in self.files]
        if missing:
            outside = any(os.path.basename(name.replace("\\", "/")) != name for name in missing)
            cause = f"lists {counted(len(missing), 'file')} missing from the folder"
            cause += " or outside it" if outside else ""
            cause += f": {', '.join(missing[:4])}{', ...' if len(missing) > 4 else ''}"
            problems.append(Problem("missing_file", cause, self.files[INDEX].name, len(missing), partial=True))
        for number, name in enumerate(names):
            try:
                if name in self.files:
                    yield read(self.files[name], number)
            except InputError as error:
                problems.append(Problem("unusable_file", error.cause, error.file, partial=True))

    def _traced(self, se: int, waves: Waves, keep: WaveFilter, problems: list[Problem]) -> list[TracedWave]:
        """The index does not give the CU, so a file is passed over only if no wave that it could be is wanted."""
        step, kept = self.occupancy.step, keep(replace(waves, end=np.where(waves.finished, waves.end, limits.CYCLE)))
        starts = list(zip(waves.simd.tolist(), waves.slot.tolist(), (waves.begin // step).tolist(), strict=True))
        unwanted = set(starts) - {start for start, wanted in zip(starts, kept.tolist(), strict=True) if wanted}
        listed = [
            file for file in self.index.waves.get(se, []) if (file.simd, file.slot, file.begin // step) not in unwanted
        ]
        parser = simdjson.Parser()

        def read(file: File, number: int) -> TracedWave:
            return read_wave(file, listed[number], self.listing.row_of_line, parser, problems)

        return list(self._each([file.name for file in listed], read, problems))

    def _joined(self, waves: Waves, traced: list[TracedWave]) -> tuple[Waves, list[int]]:
        """The waves, with any that only a wave file knows, and the row of each traced wave."""
        step = self.occupancy.step
        known = {
            start: row
            for row, start in enumerate(zip(waves.place.tolist(), (waves.begin // step).tolist(), strict=True))
        }
        files: list[WaveFile] = [own.listed for own in traced]
        cu, simd, slot, begin, end = np.array([(t.cu, *t.listed[1:]) for t in traced], np.int64).reshape(-1, 5).T
        place = place_of(cu, simd, slot)
        rows = np.array(
            [known.get((at, f.begin // step), -1) for at, f in zip(place.tolist(), files, strict=True)], int
        )
        new, sure = rows < 0, np.ones(len(rows), np.bool_)
        added = Waves(
            place, begin, end, np.full(len(rows), self.unknown_kernel), ~sure, sure, np.full(len(rows), NOT_RESUMED)
        )
        rows[new] = len(waves) + np.arange(new.sum())
        waves = Waves.joined([waves, added.take(new)])
        waves.begin[rows] = begin
        exact = waves.finished[rows] & (waves.end[rows] // step == end // step)
        waves.end[rows[exact]] = end[exact]
        order = np.lexsort((waves.begin, waves.place))
        return waves.take(order), np.argsort(order)[rows].tolist()

    def _words(self, se: int, problems: list[Problem]) -> Words:
        words, parser = Words(), simdjson.Parser()

        def read(file: File, _: int) -> None:
            document = jsonfile.parse(file, problems, parser)
            with jsonfile.shaped(file, "the list of records"):
                time, value, cu, simd, slot, flags = _columns(document, "records", SHADERDATA_COLUMNS)
                place = place_of(
                    within(cu, 0, CUS, "CU"), within(simd, 0, SIMDS, "SIMD"), within(slot, 0, SLOTS, "slot")
                )
                words.add(within(time, 0, limits.CYCLE, "time"), place, value, flags)

        list(self._each(self.index.shaderdata.get(se, []), read, problems))
        return words

    def _other_simd(self, se: int, problems: list[Problem]) -> OtherSimd:
        def read(file: File, _: int) -> OtherSimd:
            document = jsonfile.parse(file, problems)
            with jsonfile.shaped(file, "the list of instructions"):
                time, duration, category = _columns(document, "instructions", OTHER_SIMD_COLUMNS)
                cu = within(np.full(len(time), document.get("wgp", 0), np.int64), 0, CUS, "WGP")
                within(time, 0, limits.CYCLE, "time")
                within(duration, 0, 2**31, "duration")
                return OtherSimd(cu, time, duration, within(category, 0, len(Category), "category"))

        return OtherSimd.joined(list(self._each(self.index.other_simd.get(se, []), read, problems)))

    def _counters(self, se: int, problems: list[Problem]) -> Counters:
        def read(file: File, _: int) -> Counters:
            document = jsonfile.parse(file, problems)
            with jsonfile.shaped(file, "the list of samples"):
                time, *counts, cu, bank = integer_rows(document.get("data"), 7).T[:7]
                within(time, -limits.CYCLE, limits.CYCLE, "time")
                return engines.counters_of(
                    time, within(cu, 0, CUS, "CU"), within(bank, 0, BANKS, "bank"), np.array(counts).T
                )

        names = [name for name in [f"se{se}_perfcounter.json"] if name in self.files]
        return Counters.joined(list(self._each(names, read, problems)))

    def _unplaced(self, instructions: Instructions, traced: list[TracedWave]) -> list[Problem]:
        if instructions.row.min(initial=0) != UNPLACED:
            return []
        rows = (instructions.row == UNPLACED) & (instructions.category != Category.CONTEXT)
        if not (count := int(rows.sum())):
            return []
        if len(self.listing.code):
            file = next(own.listed.name for own in traced if own.instructions.row.min(initial=0) == UNPLACED)
            why = f"their line of {CODE} is 0 or not there, as in {file}"
        else:
            why = "it lists no code (null or empty)" if CODE in self.files else "it is missing"
        cause = f"{counted(count, 'instruction')} with no pc, named by class: {why}"
        return [Problem("no_code", cause, self._name(CODE), count, True, cycle=int(instructions.time[rows.argmax()]))]


def _columns(document: Any, key: str, names: tuple[str, ...]) -> list[Ints]:
    """Columns by the names that the file gives them."""
    schema = list(document.get(f"{key}_schema") or names)
    rows = integer_rows(document.get(key), len(schema))
    return [rows[:, schema.index(name)] for name in names]


def _tables(traced: list[TracedWave], rows: Ints) -> tuple[Instructions, States]:
    for own, row in zip(traced, rows, strict=True):
        own.instructions.wave.fill(row)
    begins = np.array([own.listed.begin for own in traced], np.int64)
    counts = np.array([len(own.span_state) for own in traced], np.int64)
    state = np.concatenate([np.empty(0, np.uint8), *(own.span_state for own in traced)])
    duration = np.concatenate([np.empty(0, np.int32), *(own.span_duration for own in traced)])
    instructions = Instructions.joined([own.instructions for own in traced])
    return instructions, States.from_timelines(rows, begins, counts, state, duration)
