"""Reads one SE of a decoded folder."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import accumulate, compress, pairwise
from typing import TypeVar

import numpy as np

from gpu2perfetto.common.errors import InputError
from gpu2perfetto.common.text import counted
from gpu2perfetto.inputs.amd import se_records
from gpu2perfetto.inputs.amd.catalogue import CODE, INDEX, OCCUPANCY
from gpu2perfetto.inputs.amd.code.code_json import CodeJson
from gpu2perfetto.inputs.amd.decoded import batches
from gpu2perfetto.inputs.amd.decoded.index import Index, WaveFile
from gpu2perfetto.inputs.amd.decoded.occupancy import OccupancyFile
from gpu2perfetto.inputs.amd.decoded.wave_files import LISTS, batch_of, message_rows, read_wave, with_traced_waves
from gpu2perfetto.inputs.amd.markers.tables import MarkerTables
from gpu2perfetto.inputs.amd.markers.words import Words
from gpu2perfetto.inputs.amd.se_records import Occurrences
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.capture import WaveFilter
from gpu2perfetto.model.code import UNPLACED
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.se_reader import UNWANTED, Batch, WaveBatch, in_batches
from gpu2perfetto.model.se_trace import Category, Counters, Instructions, OtherSimd, SeTrace, States, Waves
from gpu2perfetto.model.table import Ints, bounds_of

T = TypeVar("T")

MOST_NAMED = 4
BYTES_PER_INSTRUCTION = 30  # of a wave file, roughly
BYTES_PER_WORD = 25
_DROPPED_MESSAGES = (
    "the kernel has markers or other messages, at which AMD's decoder before ROCm 7.13 loses its place, "
    "so convert the .att files"
)


def size_of(files: dict[str, File], names: Iterable[str]) -> int:
    """Return the bytes of those files that can be read. Reading the others will say why not."""
    total = 0
    for name in names:
        with suppress(KeyError, InputError):
            total += files[name].size
    return total


@dataclass(eq=False)
class Folder:
    """What all SEs of a decoded folder share."""

    files: dict[str, File]
    index: Index
    occupancy: OccupancyFile
    unknown_kernel: int
    code_json: CodeJson
    marker_tables: MarkerTables

    def name_of(self, name: str) -> str:
        return self._start + name

    @cached_property
    def _start(self) -> str:
        return os.path.join(os.path.dirname(self.files[INDEX].name), "")

    def present(self, names: Sequence[str], problems: list[LocatedProblem]) -> list[str]:
        """Return the names of the files that are there."""
        if missing := [name for name in names if name not in self.files]:
            outside = any(os.path.basename(name.replace("\\", "/")) != name for name in missing)
            where = "missing from the folder or outside it" if outside else "missing from the folder"
            named = [*missing[:MOST_NAMED], "..."] if len(missing) > MOST_NAMED else missing
            cause = f"lists {counted(len(missing), 'file')} {where}: {', '.join(named)}"
            problems.append(LocatedProblem("missing_file", cause, self.files[INDEX].name, len(missing)))
        return [name for name in names if name in self.files]

    def each(
        self, names: Sequence[str], read: Callable[[File, list[LocatedProblem]], T], problems: list[LocatedProblem]
    ) -> Iterator[T]:
        """Yield what `read` makes of each of the files that is there and usable."""
        for name in self.present(names, problems):
            try:
                yield read(self.files[name], problems)
            except InputError as error:
                problems.append(LocatedProblem("unusable_file", error.cause, error.file))


@dataclass
class _BatchNotes:
    """What reading a batch of wave files has shown. `traced` has each usable file with its CU.

    `lacking` has a key and a file's name for each list that a file lacks.
    """

    traced: list[tuple[int, WaveFile]] = field(default_factory=list)
    unplaced: list[Occurrences] = field(default_factory=list)
    lacking: list[tuple[str, str]] = field(default_factory=list)
    problems: list[LocatedProblem] = field(default_factory=list)
    last_end: int = 0


class DecodedSe:
    """The SeReader of a decoded folder."""

    def __init__(self, folder: Folder, se: int, keep: WaveFilter) -> None:
        self._folder, self._se, self._keep = folder, se, keep
        self._waves = folder.occupancy.waves.get(se, Waves.empty())
        self._problems: list[LocatedProblem] = []
        listed = {wave_file.name: wave_file for wave_file in self._wanted_files()}
        wave_files = [listed[name] for name in folder.present(list(listed), self._problems)]
        sizes = np.array([size_of(folder.files, [wave_file.name]) for wave_file in wave_files], np.int64)
        parts = in_batches(instructions := sizes // BYTES_PER_INSTRUCTION)
        self._batches = [wave_files[part] for part in parts]
        self._sizes = [int(instructions[part].sum()) for part in parts]
        self._notes = [_BatchNotes() for _ in self._batches]

    def _wanted_files(self) -> list[WaveFile]:
        """List the files of the wanted waves. The index does not give the CU, so some others may be among them."""
        waves, step, listed = self._waves, self._folder.occupancy.step, self._folder.index.waves.get(self._se, [])
        if (kept := self._keep(waves)).all():
            return listed
        starts = list(zip(waves.simd.tolist(), waves.slot.tolist(), (waves.begin // step).tolist(), strict=True))
        unwanted = set(starts) - set(compress(starts, kept.tolist()))
        return [file for file in listed if (file.simd, file.slot, file.begin // step) not in unwanted]

    def batches(self) -> Iterator[Batch]:
        return (Batch(size, partial(self._read, batch)) for batch, size in enumerate(self._sizes))

    def _read(self, batch: int) -> WaveBatch:
        notes, waves = self._notes[batch], []
        for listed in self._batches[batch]:
            try:
                waves.append(read_wave(self._folder.files[listed.name], listed, notes.problems))
            except InputError as error:
                notes.problems.append(LocatedProblem("unusable_file", error.cause, error.file))
        read = batch_of(waves, self._folder.code_json.row_of_line, notes.problems)
        instructions = read.instructions
        notes.lacking = [(key, wave.file.name) for wave in waves for key in wave.lacks]
        notes.traced, notes.unplaced = [(wave.cu, wave.listed) for wave in waves], [Occurrences()] * len(waves)
        if instructions.row.min(initial=0) == UNPLACED:
            for number, rows in enumerate(pairwise(bounds_of(instructions.wave, len(waves)))):
                notes.unplaced[number] = self._unplaced(instructions.take(slice(*rows)), waves[number].listed.name)
        if not self._waves.finished.all():
            notes.last_end = int((instructions.time + instructions.duration).max(initial=0))
        return read

    def _unplaced(self, instructions: Instructions, name: str) -> Occurrences:
        if instructions.row.min(initial=0) != UNPLACED:
            return Occurrences()
        if len(self._folder.code_json.code):
            why = f"their line of {CODE} is 0 or not there, as in {name}"
        else:
            why = "it lists no code (null or empty)" if CODE in self._folder.files else "it is missing"
        rows = (instructions.row == UNPLACED) & (instructions.category != Category.CONTEXT)
        return Occurrences(int(rows.sum()), int(instructions.time[rows.argmax()]), why)

    def finish(self) -> tuple[SeTrace, list[Ints]]:
        folder, se, se_events = self._folder, self._se, self._folder.occupancy.of(self._se)
        problems = self._problems + [problem for notes in self._notes for problem in notes.problems]
        traced = [wave for notes in self._notes for wave in notes.traced]
        waves, rows = with_traced_waves(self._waves, traced, folder.occupancy.step, folder.unknown_kernel)
        words, counters, other_simd = self._other_records(problems)
        last_ends = np.array([notes.last_end for notes in self._notes])
        waves = se_records.ended_at_last_seen(waves, [last_ends, counters.time, other_simd.time, words.last_times])
        kept = self._keep(waves)

        unplaced = [of_wave for notes in self._notes for of_wave in notes.unplaced]
        problems += se_records.loss_problems(se_events.losses, folder.name_of(OCCUPANCY))
        problems += se_records.wave_problems(waves, folder.name_of(OCCUPANCY))
        problems += self._no_code_problems(Occurrences.joined(compress(unplaced, kept[rows].tolist())))
        problems += self._missing_key_problems()
        word_files = folder.index.shaderdata.get(se, [])
        source = folder.name_of(word_files[0] if len(word_files) == 1 else INDEX)
        markers = folder.marker_tables.decoder(words, waves, kept, se_events.losses, source)
        tables = Instructions.empty(), States.empty(), counters, other_simd, se_events.events
        rows, bounds = np.where(kept[rows], rows, UNWANTED), [0, *accumulate(len(n.traced) for n in self._notes)]
        return SeTrace(se, waves, kept, *tables, problems, markers), [rows[slice(*part)] for part in pairwise(bounds)]

    def _no_code_problems(self, unplaced: Occurrences) -> list[LocatedProblem]:
        folder = self._folder
        if unplaced.total and message_rows(folder.code_json.code, folder.index.generation).any():
            unplaced = unplaced._replace(why=f"{unplaced.why}; {_DROPPED_MESSAGES}")
        return se_records.no_code_problems(unplaced, folder.name_of(CODE), partial=True)

    def _missing_key_problems(self) -> Iterator[LocatedProblem]:
        for key, given in LISTS.items():
            if names := [name for notes in self._notes for lacked, name in notes.lacking if lacked == key]:
                others = f", like {counted(len(names) - 1, 'other wave file')}" if len(names) > 1 else ""
                cause = f"has no list {key!r}{others}, so no {given} are shown for {counted(len(names), 'wave')}"
                yield LocatedProblem("missing_key", cause, names[0], len(names))

    def _other_records(self, problems: list[LocatedProblem]) -> tuple[Words, Counters, OtherSimd]:
        folder, se, words = self._folder, self._se, Words()
        for batch in folder.each(folder.index.shaderdata.get(se, []), batches.read_shaderdata, problems):
            words.add(*batch)
        counter_files = [name for name in [f"se{se}_perfcounter.json"] if name in folder.files]
        counters = Counters.joined(list(folder.each(counter_files, batches.read_samples, problems)))
        other_simd = list(folder.each(folder.index.other_simd.get(se, []), batches.read_other_simd, problems))
        return words, counters, OtherSimd.joined(other_simd)
