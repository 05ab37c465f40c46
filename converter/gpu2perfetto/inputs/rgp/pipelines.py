"""Finds the pipeline that is loaded at an address: its ELF file, its program, and what the application knows it by."""

import hashlib
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from gpu2perfetto.common.errors import InputError
from gpu2perfetto.common.options import Options
from gpu2perfetto.inputs.amd.addresses import CodeLoad, Pc
from gpu2perfetto.inputs.amd.code.code_json import CodeJson
from gpu2perfetto.inputs.amd.code.elf import CodeObject
from gpu2perfetto.inputs.amd.code.library import Library
from gpu2perfetto.inputs.amd.code.pipeline_note import ALIGNMENT
from gpu2perfetto.inputs.amd.code.program import Program, Sources, build_program
from gpu2perfetto.inputs.amd.sqtt.numbers import ADDRESS_MASK
from gpu2perfetto.inputs.files import file_at
from gpu2perfetto.inputs.rgp.contents import CodeChunk, PipelineName, RgpContents
from gpu2perfetto.inputs.rgp.decoding import StreamDecoder
from gpu2perfetto.inputs.rgp.streams import SurveyedStream
from gpu2perfetto.model.problems import LocatedProblem

HASH_HALF = 8  # bytes


@dataclass(frozen=True)
class Pipeline:
    """A code object that is loaded. `code` is None if the file lacks its ELF file."""

    load: CodeLoad
    code: CodeObject | None
    known_as: PipelineName | None


class Pipelines:
    """The pipelines of one file. A game has thousands, so an ELF file is opened only if it may have run.

    `numbers` has the id of each code object by its hash. It is shared by the files of a run, and grows.
    """

    def __init__(self, contents: RgpContents, numbers: dict[bytes, int], options: Options) -> None:
        self.problems: list[LocatedProblem] = []
        self._names, self._numbers = contents.pipelines, numbers
        self._chunks = list(contents.code)
        self._loaded = _loads_in_force(contents)
        self._positions = {load.hash: position for position, load in enumerate(contents.loads)}
        self._opened: dict[int, CodeObject | None] = {}
        self._by_hash = {chunk.hash: position for position, chunk in enumerate(contents.code) if chunk.hash}
        self._unhashed = dict.fromkeys(position for position, chunk in enumerate(contents.code) if not chunk.hash)
        for given in options.code_object:
            self._add(CodeObject(file_at(given.path)), given.address)
        self._bases = sorted(self._loaded)
        self._at: dict[int, Pipeline | None] = {}

    def at(self, address: int) -> Pipeline | None:
        if address not in self._at:
            below = bisect_right(self._bases, address)
            self._at[address] = self._loaded_at(self._bases[below - 1], address) if below and address else None
        return self._at[address]

    @contextmanager
    def tolerant(self) -> Iterator[None]:
        """Make a damaged ELF file a problem, since the waves stand without it."""
        try:
            yield
        except InputError as error:
            self.problems.append(LocatedProblem("code_unusable", error.cause, error.file))

    def _add(self, code: CodeObject, address: int | None) -> None:
        """Add a code object that the user names. It comes before the file's own."""
        position, hashes = len(self._chunks), hashes_of(code)
        self._chunks.append(CodeChunk(code.file, None))
        self._opened[position] = code
        self._by_hash |= dict.fromkeys(hashes, position)
        if address is not None:
            self._by_hash[self._loaded.setdefault(address, hashes[0])] = position

    def _loaded_at(self, base: int, address: int) -> Pipeline | None:
        """The pipeline at `base`, if it holds the address. Without its ELF file it holds only `base` itself."""
        code_hash = self._loaded[base]
        code = self._with_hash(code_hash) or self._with_entry(code_hash, address - base)
        size = code.span if code else 1
        if address - base >= size:
            return None
        number = self._numbers.setdefault(code_hash, len(self._numbers) + 1)
        known_as = self._names.get(code_hash) or PipelineName(int.from_bytes(code_hash[:HASH_HALF], "little"), "")
        return Pipeline(CodeLoad(number, base, size), code, known_as if known_as.api_hash or known_as.name else None)

    def _with_hash(self, code_hash: bytes) -> CodeObject | None:
        """The ELF file of that hash. They are usually in the order of the loads, so that position is tried first."""
        for position in chain([self._positions.get(code_hash, 0)], list(self._unhashed)):
            if code_hash in self._by_hash:
                break
            if position in self._unhashed:
                del self._unhashed[position]
                with self.tolerant():
                    code = self._open(position)
                    for each in hashes_of(code) if code else ():
                        self._by_hash.setdefault(each, position)
        return self._open(self._by_hash[code_hash]) if code_hash in self._by_hash else None

    def _with_entry(self, code_hash: bytes, offset: int) -> CodeObject | None:
        """The only unclaimed ELF file with a kernel at that offset. Those of HIP and OpenCL have no known hash."""
        claimed = {self._by_hash.get(each) for each in self._positions}
        matches = []
        for position, code in self._opened.items():
            with self.tolerant():
                if code and offset and position not in claimed and offset in code.kernel_entries:
                    matches.append(position)
        if len(matches) != 1:
            return None
        self._by_hash[code_hash] = matches[0]
        cause = "is taken to be the code that ran, by where the waves start"
        self.problems.append(LocatedProblem("load_address_guessed", cause, self._chunks[matches[0]].elf.name))
        return self._opened[matches[0]]

    def _open(self, position: int) -> CodeObject | None:
        if position not in self._opened:
            self._opened[position] = None
            with self.tolerant():
                self._opened[position] = CodeObject(self._chunks[position].elf)
        return self._opened[position]


def hashes_of(code: CodeObject) -> list[bytes]:
    """The hashes by which a load may refer to the file. tinygrad takes its own before it pads the file."""
    if halves := code.pipeline.internal_pipeline_hash:
        return [b"".join((half % 256**HASH_HALF).to_bytes(HASH_HALF, "little") for half in halves)]
    data = code.file.read()
    digests = (hashlib.md5(data[: len(data) - padding], usedforsecurity=False) for padding in range(ALIGNMENT))
    return [digest.digest()[:HASH_HALF] * 2 for digest in digests]


def _loads_in_force(contents: RgpContents) -> dict[int, bytes]:
    """The hash of the code at each load address. Where an address was used again, the submission's time decides."""
    submissions = [event.submitted_ns for event in contents.queue_events if event.submitted_ns]
    first, last = min(submissions, default=0), max(submissions, default=float("inf"))
    loaded: dict[int, bytes] = {}
    for load in sorted(contents.loads, key=lambda load: load.host_ns):
        address = load.address & ADDRESS_MASK
        if load.unload and load.host_ns <= first:
            loaded.pop(address, None)
        elif not load.unload and (load.host_ns <= last or address not in loaded):
            loaded[address] = load.hash
    return loaded


class SharedCode:
    """The programs of one run. Dispatches of one pipeline share theirs, even across files.

    Only the decoder of the latest file is kept here, so a file's memory is freed when its last capture is done.
    """

    def __init__(self, options: Options) -> None:
        self.options = options
        self.numbers: dict[bytes, int] = {}
        self.decoder: Callable[[tuple[SurveyedStream, ...]], StreamDecoder] = lru_cache(maxsize=1)(StreamDecoder)
        self._programs: dict[tuple[int, frozenset[Pc]], tuple[Program, Library]] = {}

    def program(self, entries: dict[int, Pipeline], generation: int, chip: str) -> tuple[Program, Library]:
        """`entries` has the pipeline of each address at which waves entered code."""
        with_code = {address: each for address, each in entries.items() if each.code}
        pcs = frozenset(Pc(each.load.code_object, address - each.load.base) for address, each in with_code.items())
        if (generation, pcs) not in self._programs:
            library = Library({each.load.code_object: each.code.file for each in entries.values() if each.code}, [])
            sources = Sources(generation, chip, library, CodeJson(), {}, self.options.objdump)
            self._programs[generation, pcs] = build_program(pcs, sources), library
        return self._programs[generation, pcs]
