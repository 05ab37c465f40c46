"""Reads one SE of a decoded folder."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any, TypeVar

import numpy as np
import simdjson

from gpu2perfetto.errors import InputError
from gpu2perfetto.inputs import jsonfile
from gpu2perfetto.inputs.amd import se_records
from gpu2perfetto.inputs.amd.catalogue import CODE, INDEX, OCCUPANCY
from gpu2perfetto.inputs.amd.code.code_json import CodeJson
from gpu2perfetto.inputs.amd.decoded import batches, wave_files
from gpu2perfetto.inputs.amd.decoded.index import Index
from gpu2perfetto.inputs.amd.decoded.occupancy import Occupancy
from gpu2perfetto.inputs.amd.decoded.wave_files import TracedWave
from gpu2perfetto.inputs.amd.markers.tables import MarkerTables
from gpu2perfetto.inputs.amd.markers.words import Words
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.capture import WaveFilter
from gpu2perfetto.model.code import UNPLACED
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.se_trace import (
    Category,
    Counters,
    Instructions,
    OtherSimd,
    SeTrace,
    Waves,
)
from gpu2perfetto.text import counted

T = TypeVar("T")

MOST_NAMED = 4


@dataclass(frozen=True)
class Folder:
    files: dict[str, File]
    index: Index
    occupancy: Occupancy
    unknown_kernel: int
    code_json: CodeJson
    marker_tables: MarkerTables

    def se_trace(self, se: int, keep: WaveFilter) -> SeTrace:
        problems: list[Problem] = []
        waves, se_events = self.occupancy.waves.get(se, Waves.empty()), self.occupancy.of(se)
        traced = self._traced(se, waves, keep, problems)
        waves, rows = wave_files.joined(waves, traced, self.occupancy.step, self.unknown_kernel)
        words, word_files = Words(), self.index.shaderdata.get(se, [])
        for batch in self._each(word_files, batches.shaderdata_of, problems):
            words.add(*batch)
        counter_files = [name for name in [f"se{se}_perfcounter.json"] if name in self.files]
        counters = Counters.joined(list(self._each(counter_files, batches.samples_of, problems)))
        other = OtherSimd.joined(list(self._each(self.index.other_simd.get(se, []), batches.other_simd_of, problems)))
        ends = (own.instructions.time + own.instructions.duration for own in traced)
        waves = se_records.ended_at_last_seen(waves, chain(ends, [counters.time, other.time, words.last_times]))

        kept = keep(waves)
        order = [number for number in np.argsort(rows, kind="stable").tolist() if kept[rows[number]]]
        traced = [traced[number] for number in order]
        instructions, states = wave_files.tables(traced, rows[order])
        problems += se_records.loss_problems(se_events.losses, self._name(OCCUPANCY))
        problems += se_records.wave_problems(waves, self._name(OCCUPANCY)) + self._unplaced(instructions, traced)
        source = self._name(word_files[0] if len(word_files) == 1 else INDEX)
        markers = self.marker_tables.decoder(words, waves, kept, se_events.losses, source)
        return SeTrace(se, waves, kept, instructions, states, counters, other, se_events.events, problems, markers)

    def _name(self, name: str) -> str:
        return os.path.join(os.path.dirname(self.files[INDEX].name), name)

    def _each(self, names: Sequence[str], read: Callable[[File, Any], T], problems: list[Problem]) -> Iterator[T]:
        """What `read` makes of each of the files that is there and usable."""
        if missing := [name for name in names if name not in self.files]:
            outside = any(os.path.basename(name.replace("\\", "/")) != name for name in missing)
            cause = f"lists {counted(len(missing), 'file')} missing from the folder{' or outside it' * outside}: "
            cause += ", ".join(missing[:MOST_NAMED]) + ", ..." * (len(missing) > MOST_NAMED)
            problems.append(Problem("missing_file", cause, self.files[INDEX].name, len(missing), partial=True))
        parser = simdjson.Parser()
        for file in (self.files[name] for name in names if name in self.files):
            try:
                yield read(file, jsonfile.parse(file, problems, parser))
            except InputError as error:
                problems.append(Problem("unusable_file", error.cause, error.file, partial=True))
                parser = simdjson.Parser()  # the traceback may still hold on to the old one's document

    def _traced(self, se: int, waves: Waves, keep: WaveFilter, problems: list[Problem]) -> list[TracedWave]:
        """The index does not give the CU, so a file is passed over only if no wave that it could be is wanted."""
        step = self.occupancy.step
        starts = list(zip(waves.simd.tolist(), waves.slot.tolist(), (waves.begin // step).tolist(), strict=True))
        unwanted = set(starts) - set(compress(starts, keep(waves).tolist()))
        listed = {f.name: f for f in self.index.waves.get(se, []) if (f.simd, f.slot, f.begin // step) not in unwanted}

        def read(file: File, document: Any) -> TracedWave:
            return wave_files.wave_of(file, document, listed[file.path.name], self.code_json.row_of_line, problems)

        return list(self._each(list(listed), read, problems))

    def _unplaced(self, instructions: Instructions, traced: list[TracedWave]) -> list[Problem]:
        if instructions.row.min(initial=0) != UNPLACED:
            return []
        rows = (instructions.row == UNPLACED) & (instructions.category != Category.CONTEXT)
        if not (count := int(rows.sum())):
            return []
        if len(self.code_json.code):
            file = next(own.listed.name for own in traced if own.instructions.row.min(initial=0) == UNPLACED)
            why = f"their line of {CODE} is 0 or not there, as in {file}"
        else:
            why = "it lists no code (null or empty)" if CODE in self.files else "it is missing"
        cause = f"{counted(count, 'instruction')} with no pc, named by class: {why}"
        return [Problem("no_code", cause, self._name(CODE), count, True, cycle=int(instructions.time[rows.argmax()]))]
