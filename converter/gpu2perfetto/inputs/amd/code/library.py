"""The code objects of one profiled process, each opened only when a wave is found to have run it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from gpu2perfetto.common.errors import InputError
from gpu2perfetto.inputs.amd.addresses import CodeLoad, Pc
from gpu2perfetto.inputs.amd.code.code_json import LONGEST_PROLOGUE
from gpu2perfetto.inputs.amd.code.elf import CodeObject
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.problems import LocatedProblem

PAGE = 4096


@dataclass(frozen=True)
class LooseCodeObject:
    """A code object with no id. `required` says that the user named it, so that it is an error if it is unusable."""

    file: File
    address: int | None = None
    required: bool = False


class Library:
    """The code objects that one capture can have run, by id. `opened` may be shared with other captures."""

    def __init__(
        self,
        files: dict[int, File],
        loose_objects: Sequence[LooseCodeObject],
        opened: dict[File, CodeObject] | None = None,
    ) -> None:
        self.files = dict(files)
        self.problems: list[LocatedProblem] = []
        self._loose_objects = loose_objects
        self._next_id = 1
        self._opened = {} if opened is None else opened
        self._unusable: set[File] = set()

    def get(self, code_object: int) -> CodeObject | None:
        return self._open(self.files[code_object]) if code_object in self.files else None

    def _open(self, file: File) -> CodeObject | None:
        if file not in self._opened and file not in self._unusable:
            with self.tolerant():
                self._opened[file] = CodeObject(file)
            if file not in self._opened:
                self._unusable.add(file)
        return self._opened.get(file)

    @contextmanager
    def tolerant(self) -> Iterator[None]:
        """Make a damaged code object a problem, since the waves stand without it."""
        try:
            yield
        except InputError as error:
            if (problem := LocatedProblem("code_unusable", error.cause, error.file)) not in self.problems:
                self.problems.append(problem)

    @cached_property
    def loose_objects(self) -> list[tuple[CodeObject, int | None]]:
        opened = (CodeObject(loose.file) if loose.required else self._open(loose.file) for loose in self._loose_objects)
        return [(elf, loose.address) for elf, loose in zip(opened, self._loose_objects, strict=True) if elf]

    def placed_by_user(self, used_ids: Iterable[int]) -> list[CodeLoad]:
        self._next_id = max([0, *used_ids, *self.files]) + 1
        return [self._add(elf, address) for elf, address in self.loose_objects if address is not None]

    def _add(self, elf: CodeObject, base: int) -> CodeLoad:
        number, self._next_id = self._next_id, self._next_id + 1
        self.files[number], self._opened[elf.file] = elf.file, elf
        return CodeLoad(number, base, elf.span)

    def place_by_entries(self, entries: Iterable[Pc], loads: Sequence[CodeLoad]) -> list[CodeLoad]:
        """Match the objects that have neither id nor address with the addresses at which waves started.

        A match has to be the only one. Return the loads that the stream did not announce.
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
                elf, base = matches[0]
                guessed.append(self._add(elf, base))
                cause = f"is taken to be loaded at {base:#x}, by where the waves start; FILE@ADDRESS states another"
                self.problems.append(LocatedProblem("load_address_guessed", cause, elf.file.name))
        return guessed

    def _matches(self, entry: Pc) -> list[tuple[CodeObject, int]]:
        """Find the loose objects that have a kernel at this entry, and their load addresses, which are whole pages."""
        matches: list[tuple[CodeObject, int]] = []
        for elf in (elf for elf, address in self.loose_objects if address is None and entry.address):
            with self.tolerant():
                starts = {kernel + skip for kernel in elf.kernel_entries for skip in (0, LONGEST_PROLOGUE)}
                bases = (entry.address - start for start in sorted(starts) if start <= entry.address)
                matches += [(elf, base) for base in bases if (base == 0 if entry.code_object else base % PAGE == 0)]
        return matches
