"""Finds the table of names for each kernel of a capture. An id means something only in its own code object."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from gpu2perfetto.common.errors import InputError
from gpu2perfetto.common.options import Options
from gpu2perfetto.inputs import jsonfile
from gpu2perfetto.inputs.amd.code.code_json import CodeJson
from gpu2perfetto.inputs.amd.code.library import Library
from gpu2perfetto.inputs.amd.markers.funcmap import SECTION, Funcmap, funcmaps_of_json, parse_funcmap
from gpu2perfetto.inputs.amd.markers.words import Words
from gpu2perfetto.inputs.files import file_at
from gpu2perfetto.model.capture import Kernel
from gpu2perfetto.model.markers import Markers
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.model.se_trace import Waves
from gpu2perfetto.model.table import Flags, Ints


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
        self._kernels, self._homes, self._library, self._listing, self._options = (
            kernels,
            homes,
            library,
            code_json,
            options,
        )
        self._generation, self._chip = gpu
        self._lock = threading.Lock()
        self._tables: tuple[list[Funcmap | None], list[Problem]] | None = None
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

    def _find(self, file: str) -> tuple[list[Funcmap | None], list[Problem]]:
        problems: list[Problem] = []
        try:
            listed = funcmaps_of_json(self._listing.tables)
        except (TypeError, ValueError, OverflowError) as error:
            listed = {}
            problems.append(
                Problem("marker_names", f"the marker tables of code.json are unusable ({error})", file, partial=True)
            )
        tables = []
        for kernel, home in zip(self._kernels, self._homes, strict=True):
            table = self._of_section(home, problems) or listed.get(home) if home else None
            table = table or self._by_symbol(kernel, home, listed, problems, file)
            if table and table.clashes:
                cause = (
                    f"the marker table of {kernel.name} gives two names to ids {sorted(table.clashes)[:8]}, as when "
                )
                cause += "instrumented modules are linked together; the later names are used"
                problems.append(Problem("marker_id_clash", cause, file, len(table.clashes)))
            tables.append(self._with_given(table))
        return tables, problems

    def _of_section(self, code_object: int, problems: list[Problem]) -> Funcmap | None:
        try:
            elf = self._library.get(code_object)
            section = elf.section(SECTION) if elf else None
        except InputError as error:
            problems.append(Problem("code_unusable", error.cause, error.file))
            return None
        return parse_funcmap(section.decode(errors="replace")) if section else None

    def _by_symbol(
        self, kernel: Kernel, home: int, listed: dict[int, Funcmap], problems: list[Problem], file: str
    ) -> Funcmap | None:
        """For a kernel whose code object is not known, or came without an id: the table that lists the kernel."""
        if not kernel.symbol:
            return None
        numbers = [] if home else sorted({*self._library.files, *listed})
        tables = [self._of_section(number, problems) or listed.get(number) for number in numbers]
        with self._library.tolerant():
            sections = [elf.section(SECTION) for elf, _ in self._library.loose_objects]
            tables += [parse_funcmap(section.decode(errors="replace")) for section in sections if section]
        present = [table for table in tables if table]
        candidates = [table for table in present if kernel.symbol in table.kernels]
        candidates = candidates or [table for table in present if not table.kernels and len(present) == 1]
        if any(table.entries != candidates[0].entries for table in candidates):
            cause = f"{kernel.name} is in several code objects with different marker tables, so its words stay raw"
            problems.append(Problem("marker_names", cause, file))
            return None
        return candidates[0] if candidates else None

    def _with_given(self, table: Funcmap | None) -> Funcmap | None:
        """The user's names serve for the ids that the code object does not name."""
        given = self._given or (Funcmap() if self._options.numeric_markers else None)
        if table is None or given is None:
            return table or given
        return replace(table, entries=given.entries | table.entries, payloads=given.payloads | table.payloads)


def _given_names(options: Options) -> Funcmap | None:
    if options.marker_names is None:
        return None
    file = file_at(options.marker_names)
    table = parse_funcmap(jsonfile.as_text(file.read()))
    if not table.entries:
        raise file.error("names no marker; expected rows such as U:1:load or P:2:tick")
    return table
