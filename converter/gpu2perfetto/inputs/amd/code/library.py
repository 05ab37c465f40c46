"""The code objects of one profiled process, each opened only when a wave is found to have run it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from gpu2perfetto.errors import InputError
from gpu2perfetto.inputs.amd.addresses import CodeLoad, Pc
from gpu2perfetto.inputs.amd.code.code_json import LONGEST_PROLOGUE
from gpu2perfetto.inputs.amd.code.elf import CodeObject
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.problems import Problem

PAGE = 4096


@dataclass(frozen=True)
class LooseCodeObject:
    """A code object with no id. `required` says that the user named it, so that it is an error if it is unusable."""

    file: File
    address: int | None = None
    required: bool = False


class Library:
    def __init__(self, files: dict[int, File], loose_objects: Sequence[LooseCodeObject]) -> None:
        self.files = dict(files)
        self.problems: list[Problem] = []
        self._strays = loose_objects
        self._next_id = 1
        self._opened: dict[File, CodeObject | None] = {}

    def get(self, code_object: int) -> CodeObject | None:
        return self._open(self.files[code_object]) if code_object in self.files else None

    def _open(self, file: File) -> CodeObject | None:
        if file not in self._opened:
            self._opened[file] = None
            with self.tolerant():
                self._opened[file] = CodeObject(file)
        return self._opened[file]

    @contextmanager
    def tolerant(self) -> Iterator[None]:
        """Makes a damaged code object a problem, since the waves stand without it."""
        try:
            yield
        except InputError as error:
            if (problem := Problem("code_unusable", error.cause, error.file, partial=True)) not in self.problems:
                self.problems.append(problem)

    @cached_property
    def loose_objects(self) -> list[tuple[CodeObject, int | None]]:
        opened = ((CodeObject(s.file) if s.required else self._open(s.file), s.address) for s in self._strays)
        return [(found, address) for found, address in opened if found]

    def placed_by_user(self, used_ids: Iterable[int]) -> list[CodeLoad]:
        self._next_id = max([0, *used_ids, *self.files]) + 1
        return [self._add(found, address) for found, address in self.loose_objects if address is not None]

    def _add(self, found: CodeObject, base: int) -> CodeLoad:
        number, self._next_id = self._next_id, self._next_id + 1
        self.files[number], self._opened[found.file] = found.file, found
        return CodeLoad(number, base, found.span)

    def place_by_entries(self, entries: Iterable[Pc], loads: Sequence[CodeLoad]) -> list[CodeLoad]:
        """Match the objects that have neither id nor address with the addresses at which waves started.

        A match has to be the only one. Returns the loads that the stream did not announce.
        """
        guessed: list[CodeLoad] = []
        for entry in entries:
            if entry.code_object in self.files or any(0 <= entry.address - g.base < g.size for g in guessed):
                continue
            matches = self._matches(entry)
            sizes = {load.size for load in loads if load.code_object == entry.code_object}
            matches = [match for match in matches if match[0].span in sizes] or matches
            if len(matches) == 1 and entry.code_object:
                self.files[entry.code_object] = matches[0][0].file
            elif len(matches) == 1:
                found, base = matches[0]
                guessed.append(self._add(found, base))
                cause = f"is taken to be loaded at {base:#x}, by where the waves start; FILE@ADDRESS states another"
                self.problems.append(Problem("load_address_guessed", cause, found.file.name))
        return guessed

    def _matches(self, entry: Pc) -> list[tuple[CodeObject, int]]:
        """Objects are loaded at whole pages."""
        matches: list[tuple[CodeObject, int]] = []
        for found in (found for found, address in self.loose_objects if address is None and entry.address):
            with self.tolerant():
                starts = {kernel + skip for kernel in found.kernel_entries for skip in (0, LONGEST_PROLOGUE)}
                bases = (entry.address - start for start in sorted(starts) if start <= entry.address)
                matches += [(found, base) for base in bases if (base == 0 if entry.code_object else base % PAGE == 0)]
        return matches
