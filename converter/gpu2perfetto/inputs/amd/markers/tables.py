"""Finds the table of names for each kernel of a capture. An id means something only in its own code object."""

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from gpu2perfetto.common.errors import InputError
from gpu2perfetto.common.options import Options
from gpu2perfetto.common.text import demangled, shortened
from gpu2perfetto.inputs import jsonfile
from gpu2perfetto.inputs.amd.code import isa
from gpu2perfetto.inputs.amd.code.code_json import CodeJson
from gpu2perfetto.inputs.amd.code.elf import CodeObject
from gpu2perfetto.inputs.amd.code.isa import InstructionKind
from gpu2perfetto.inputs.amd.code.library import Library
from gpu2perfetto.inputs.amd.markers.funcmap import SECTION, Funcmap, funcmaps_of_json, funcmaps_of_section
from gpu2perfetto.inputs.amd.markers.words import Words
from gpu2perfetto.inputs.files import file_at
from gpu2perfetto.model.capture import Kernel
from gpu2perfetto.model.markers import Markers
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.se_trace import Waves
from gpu2perfetto.model.table import Flags, Ints

MOST_NAMED = 8
LONGEST_QUOTE = 60
_EXPECTED_ROWS = "expected rows such as U:1:load or P:2:tick, with ids from 1"


@dataclass(eq=False)
class _Linked:
    """The table of each module of a code object, and its file if they were read from that."""

    modules: list[Funcmap]
    elf: CodeObject | None


class MarkerTables:
    """The marker tables of one capture. Nothing is read unless a stream turns out to have words.

    `homes` has each kernel's code object id, or 0.
    """

    def __init__(
        self,
        kernels: Sequence[Kernel],
        homes: Sequence[int],
        library: Library,
        code_json: CodeJson,
        gpu: tuple[int, str],
        options: Options,
    ) -> None:
        self._kernels, self._homes, self._options = kernels, homes, options
        self._library, self._listing = library, code_json
        self._generation, self._chip = gpu
        self._lock = threading.Lock()
        self._tables: tuple[list[Funcmap | None], list[LocatedProblem]] | None = None
        self._given = _given_names(options)

    def decoder(
        self, words: Words, waves: Waves, kept: Flags, losses: Ints, file: str
    ) -> Callable[[], Iterator[Markers]]:
        if not len(words) or "markers" not in self._options.tracks:
            return lambda: iter(())
        from gpu2perfetto.inputs.amd.markers.decoder import Decoder, Rules

        with self._lock:
            self._tables = self._tables or self._find(file)
        tables, problems = self._tables
        rules = Rules(tables, self._generation, self._chip, self._options.lane_addresses)
        return Decoder(words, waves, kept, losses, rules, file, problems).markers

    def _find(self, file: str) -> tuple[list[Funcmap | None], list[LocatedProblem]]:
        problems: list[LocatedProblem] = []
        try:
            listed = funcmaps_of_json(self._listing.tables)
        except (TypeError, ValueError, OverflowError) as error:
            listed = {}
            problems.append(
                LocatedProblem(
                    "marker_names", f"the marker tables of code.json are unusable ({error})", file, partial=True
                )
            )
        tables = []
        for kernel, home in zip(self._kernels, self._homes, strict=True):
            linked = self._of_code_object(home, listed, problems) if home else None
            linked = linked or self._by_symbol(kernel, home, listed, problems, file)
            table = self._of_kernel(kernel, linked) if linked else None
            if table and table.clashes:
                cause = (
                    f"the markers of {kernel.name} have two names for the ids {sorted(table.clashes)[:MOST_NAMED]}, "
                    "as when instrumented modules are linked together, so some may be misnamed"
                )
                problems.append(LocatedProblem("marker_id_clash", cause, file, len(table.clashes)))
            tables.append(self._with_given(table))
        return tables, problems

    def _of_code_object(
        self, number: int, listed: dict[int, list[Funcmap]], problems: list[LocatedProblem]
    ) -> _Linked | None:
        try:
            elf = self._library.get(number)
            if elf and (linked := _of_section(elf)):
                return linked
        except InputError as error:
            problems.append(LocatedProblem("code_unusable", error.cause, error.file))
        return _Linked(listed[number], None) if number in listed else None

    def _by_symbol(
        self, kernel: Kernel, home: int, listed: dict[int, list[Funcmap]], problems: list[LocatedProblem], file: str
    ) -> _Linked | None:
        """Find the tables that list a kernel whose code object is not known, or came without an id."""
        if not kernel.symbol:
            return None
        numbers = [] if home else sorted({*self._library.files, *listed})
        found = [self._of_code_object(number, listed, problems) for number in numbers]
        with self._library.tolerant():
            found += [_of_section(elf) for elf, _ in self._library.loose_objects]
        present = {linked: Funcmap.joined(linked.modules) for linked in found if linked}
        candidates = [linked for linked, table in present.items() if _lists(table, kernel)]
        candidates = candidates or [
            linked for linked, table in present.items() if not table.kernels and len(present) == 1
        ]
        if any(present[linked].entries != present[candidates[0]].entries for linked in candidates):
            cause = f"{kernel.name} is in several code objects with different marker tables, so its words stay raw"
            problems.append(LocatedProblem("marker_names", cause, file))
            return None
        return candidates[0] if candidates else None

    def _of_kernel(self, kernel: Kernel, linked: _Linked) -> Funcmap:
        """Choose among modules whose ids overlap. The other modules' names matter only if the kernel makes calls."""
        own = next((table for table in linked.modules if _lists(table, kernel)), None)
        others = [table for table in linked.modules if table is not own]
        whole = Funcmap.joined(linked.modules)
        if own is None or len(whole.entries) == sum(len(table.entries) for table in linked.modules):
            return whole
        with self._library.tolerant():
            if linked.elf and not _makes_calls(linked.elf, kernel, self._generation):
                return own
        return replace(Funcmap.joined([*others, own]), clock_bits=own.clock_bits, clock_shift=own.clock_shift)

    def _with_given(self, table: Funcmap | None) -> Funcmap | None:
        """Add the user's names, which serve for the ids that the code object does not name."""
        given = self._given or (Funcmap() if self._options.numeric_markers else None)
        if table is None or given is None:
            return table or given
        return replace(table, entries=given.entries | table.entries, payloads=given.payloads | table.payloads)


def _of_section(elf: CodeObject) -> _Linked | None:
    modules = funcmaps_of_section(elf.section(SECTION) or b"")
    return _Linked(modules, elf) if modules else None


def _lists(table: Funcmap, kernel: Kernel) -> bool:
    """Tell whether a table has a row for the kernel, which a decoded folder may know only by its demangled name."""
    return kernel.symbol in table.kernels or kernel.name in map(demangled, table.kernels)


def _makes_calls(elf: CodeObject, kernel: Kernel, generation: int) -> bool:
    """Tell whether the kernel's code has an indirect jump, or cannot be found."""
    for entry in elf.kernel_entries:
        function, block = elf.function_at(entry), elf.code_at(entry)
        if function and block and demangled(function.symbol) == kernel.name:
            code, at = block[1], 0
            while at < len(code) and (instruction := isa.decode(code, at, generation)).kind != InstructionKind.INDIRECT:
                at += instruction.length
            return at < len(code)
    return True


def _given_names(options: Options) -> Funcmap | None:
    """Read the file of `--marker-names`. A person wrote it, so a row that cannot be read is an error."""
    if options.marker_names is None:
        return None
    file, table = file_at(options.marker_names), Funcmap()
    for number, line in enumerate(re.split(r"\r\n|[\r\n\0]", jsonfile.as_text(file.read())), 1):
        row = line.strip()
        if row and not row.startswith("#") and not table.add_row(row):
            raise file.error(f"line {number} cannot be read: {shortened(row, LONGEST_QUOTE)!r}; {_EXPECTED_ROWS}")
        if table.clashes:
            raise file.error(f"line {number} gives a second name to the id {min(table.clashes)}")
    if not table.entries:
        raise file.error(f"names no marker; {_EXPECTED_ROWS}")
    return table
