"""The files under the user's paths. Archives are unpacked, links are followed, and compression is seen through."""

import os
import re
import shutil
import tempfile
import weakref
from collections import deque
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from io import FileIO
from operator import attrgetter
from pathlib import Path
from typing import BinaryIO

from gpu2perfetto.common.errors import InputError
from gpu2perfetto.common.text import printable
from gpu2perfetto.inputs import compression
from gpu2perfetto.inputs.archives import Unpacker, has_archive_name, has_input_name, is_archive
from gpu2perfetto.model.problems import LocatedProblem

HEAD_BYTES = 4096

_CLUTTER = {"__MACOSX", ".DS_Store", ".git", "lost+found", ".failed-try"}  # the last is what `record` gave up
_CLUTTER_STARTS = ("._", ".#")  # a Mac's resource forks, and an editor's locks
_DECODED_FOLDER = re.compile(r"ui_output_agent_\d+_dispatch_(?P<dispatch>\d{1,18})(_pass_\d+)?")
_INDEX = "filenames.json"
_SUFFIX = re.compile(r"\.[A-Za-z]\w{0,5}(\.\d+)*$")


@dataclass(eq=False)
class File:
    """One input file. Its methods give what is inside any compression.

    `path` is where it is stored, and `name` what the user knows it as: they differ inside an archive. `root` is the
    name of the user's path that led to it. `named` says that the user named this very file, and `origin` is the file
    on the user's disk: itself, or its archive.
    """

    path: Path
    name: str
    root: str
    named: bool
    origin: Path
    unpacker: Unpacker | None = None  # the job's; a file that has none unpacks itself when it must

    @cached_property
    def basename(self) -> str:
        """The last part of the path, without a suffix such as `.gz`."""
        return compression.without_suffix(self.path.name)

    @cached_property
    def folder(self) -> Path:
        return self.path.parent

    @cached_property
    def path_text(self) -> str:
        return str(self.path)

    @property
    def origin_text(self) -> str:
        return self.path_text if self.origin is self.path else str(self.origin)

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Open a stream of the file's bytes, which can seek."""
        with self._reading(), self.plain_path.open("rb") as stream:
            yield stream

    def read(self, size: int = -1) -> bytes:
        start, stored_size = self._stored_start
        if len(start) == stored_size and not self.is_compressed:
            return start if size < 0 else start[:size]
        return self._read(0, size)

    def tail(self, size: int) -> bytes:
        """Return the last bytes."""
        if self.size <= HEAD_BYTES:
            return self.read()[-size:]
        return self._read(max(self.size - size, 0), size)

    def _read(self, first: int, size: int) -> bytes:
        """Read a stretch. A run has thousands of small files, for which `open` takes longer than the reading."""
        try:
            with FileIO(self.plain_path if self.is_compressed else self.path_text) as stream:
                if first:
                    stream.seek(first)
                return stream.read(size)
        except OSError as error:
            raise self._unreadable(error) from None

    @cached_property
    def _stored_start(self) -> tuple[bytes, int]:
        """The first bytes as they are stored, and how many there are in all."""
        try:
            with FileIO(self.path_text) as stream:
                return stream.read(HEAD_BYTES), stream.seek(0, os.SEEK_END)
        except OSError as error:
            raise self._unreadable(error) from None

    @property
    def size(self) -> int:
        if not self.is_compressed:
            return self._stored_start[1]
        with self.open() as stream:
            return stream.seek(0, os.SEEK_END)

    @property
    def head(self) -> bytes:
        """The first bytes, to tell the format by."""
        return self._unpacked_head if self.is_compressed else self._stored_start[0]

    @cached_property
    def _unpacked_head(self) -> bytes:
        """The first bytes inside the compression. No more is unpacked, since the file may not be ours."""
        head = b""
        try:
            with self.stored() as stored:
                for block in compression.blocks_of(stored, HEAD_BYTES):
                    if len(head := head + block) >= HEAD_BYTES:
                        break
        except compression.CompressionError as error:
            if not head:
                raise self.error(str(error)) from None
        return head[:HEAD_BYTES]

    @cached_property
    def is_compressed(self) -> bool:
        return compression.is_compressed(self._stored_start[0])

    @property
    def plain_path(self) -> Path:
        """A file with the bytes that `open` gives. Damaged compression ends them early, and becomes a problem."""
        if not self.is_compressed:
            return self.path
        with self._reading():
            return (self.unpacker or self._private_unpacker).decompressed(self.path, self.name)

    @contextmanager
    def stored(self) -> Iterator[BinaryIO]:
        """Open a stream of the bytes as they are stored, compressed or not."""
        with self._reading(), self.path.open("rb", buffering=0) as stream:
            yield stream

    def error(self, cause: str) -> InputError:
        return InputError(self.name, cause)

    def neighbour(self, path: Path) -> "File":
        """Return a file that belongs with this one, though the user's paths may not reach it."""
        name = os.path.normpath(os.path.join(self.name, printable(os.path.relpath(path, self.path))))
        return File(path, name, self.root, False, path, self.unpacker)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._unreadable(error) from None

    def _unreadable(self, error: OSError) -> InputError:
        return self.error(f"cannot be read: {error.strerror}")

    @cached_property
    def _private_unpacker(self) -> Unpacker:
        scratch = tempfile.mkdtemp(prefix="gpu2perfetto-")
        weakref.finalize(self, shutil.rmtree, scratch, ignore_errors=True)
        return Unpacker(Path(scratch))


def file_at(path: Path) -> File:
    """Return a file that an option names."""
    name = printable(str(path))
    return File(path, name, name, True, path)


def find_files(paths: Iterable[Path], unpacker: Unpacker, dispatches: Container[int] | None = None) -> list[File]:
    """Find each regular file once, in an order that does not depend on the file system.

    What cannot be reached and may be input becomes one of the unpacker's problems. A run can have thousands of decoded
    folders, so of those that are not for the wanted `dispatches`, only the index is given.
    """
    walk = _Walk(unpacker, dispatches=dispatches)
    for path in paths:
        walk.add_root(path)
    walk.follow_links()
    return [member for file in walk.files() for member in _unpacked(file, unpacker, depth=0)]


def _unpacked(file: File, unpacker: Unpacker, depth: int) -> Iterable[File]:
    if not (is_archive(file.path, by_content=True) if file.named else has_archive_name(file.path.name)):
        return (file,)
    walk = _Walk(unpacker, file.origin)
    walk.add_folder(unpacker.unpack(file.path, file.name, depth, file.named), file.name, file.root)
    return [inner for member in walk.files() for inner in _unpacked(member, unpacker, depth + 1)]


class _Walk:
    """Collects the files in folders. Links to folders wait until last, so that a folder keeps its real name."""

    def __init__(
        self, unpacker: Unpacker, origin: Path | None = None, dispatches: Container[int] | None = None
    ) -> None:
        self._unpacker, self._origin, self._dispatches = unpacker, origin, dispatches
        self._files: dict[str, File] = {}  # by path
        self._visited: set[str] = set()  # the real paths of folders
        self._links: deque[tuple[Path, str, str]] = deque()  # path, name and root

    def files(self) -> list[File]:
        return [file for file in self._files.values() if not self._is_compressed_twin(file)]

    def add_root(self, path: Path) -> None:
        name = printable(str(path))
        if not path.exists():
            cause = "is a link to nothing" if path.is_symlink() else "there is no such file or folder"
            raise InputError(name, cause)
        if path.is_dir():
            self.add_folder(path.resolve(), name, name)
        elif path.is_file():
            path = path.parent.resolve() / path.name
            self._files[str(path)] = File(path, name, name, True, path, self._unpacker)
        else:
            raise InputError(name, "is neither a regular file nor a folder; save it to a file first")

    def add_folder(self, folder: Path, name: str, root: str, real_path: str = "") -> None:
        pending = [(folder, os.path.normpath(name), real_path or str(folder))]
        while pending:
            folder, name, real_path = pending.pop()
            if real_path not in self._visited:
                self._visited.add(real_path)
                children = self._add_entries(folder, name, root)
                pending += [(folder / child, shown, os.path.join(real_path, child)) for child, shown in children[::-1]]

    def follow_links(self) -> None:
        """Add the linked folders. A link to a folder above itself would loop, or lead out of the user's path."""
        while self._links:
            link, name, root = self._links.popleft()
            target = link.resolve()
            if not (link.parent.resolve().is_relative_to(target) or link.parent.is_relative_to(target)):
                self.add_folder(link, name, root, str(target))

    def _add_entries(self, folder: Path, name: str, root: str) -> list[tuple[str, str]]:
        """Add a folder's files. Return its folders, each by its own name and as the user knows it."""
        if self._is_unwanted(folder):
            self._add_file(folder, _INDEX, os.path.join(name, _INDEX), root)
            return []
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=attrgetter("name"))
        except OSError as error:
            self._unreachable(name, f"the folder cannot be read: {error.strerror}")
            return []
        children, start = [], "" if name == "." else os.path.join(name, "")
        for entry in entries:
            if entry.name in _CLUTTER or entry.name.startswith(_CLUTTER_STARTS):
                continue
            shown = start + printable(entry.name)
            if entry.is_dir(follow_symlinks=False):
                children.append((entry.name, shown))
            elif entry.is_symlink() and os.path.isdir(entry.path):
                self._links.append((folder / entry.name, shown, root))
            elif fault := _why_unreadable(entry):
                if _may_be_input(entry.name):
                    self._unreachable(shown, fault)
            else:
                self._add_file(folder, entry.name, shown, root)
        return children

    def _add_file(self, folder: Path, child: str, name: str, root: str) -> None:
        """Add a file, with the parts of its path. Taking paths apart again would be most of the cost of a walk."""
        path, text = folder / child, os.path.join(folder, child)
        file = self._files.setdefault(text, File(path, name, root, False, self._origin or path, self._unpacker))
        vars(file).update(folder=folder, path_text=text, basename=compression.without_suffix(child))

    def _is_unwanted(self, folder: Path) -> bool:
        decoded = _DECODED_FOLDER.fullmatch(folder.name)
        if not decoded or self._dispatches is None or int(decoded["dispatch"]) in self._dispatches:
            return False
        return os.path.isfile(os.path.join(folder, _INDEX))

    def _unreachable(self, name: str, cause: str) -> None:
        self._unpacker.problems.append(LocatedProblem("unreadable", cause, name))

    def _is_compressed_twin(self, file: File) -> bool:
        """Tell whether the same file lies beside this one with no compression, as `gzip -k` leaves it."""
        if file.named or not file.name.endswith(compression.SUFFIXES):
            return False
        plain = self._files.get(str(file.folder / file.basename))
        with suppress(InputError):
            return plain is not None and plain.head == file.head
        return False


def _why_unreadable(entry: os.DirEntry[str]) -> str:
    if entry.is_symlink() and not os.path.exists(entry.path):
        return "is a link to nothing that can be read"
    if not entry.is_file():
        return "is not a regular file; save it to one first"
    return "" if os.access(entry.path, os.R_OK) else "cannot be read: Permission denied"


def _may_be_input(name: str) -> bool:
    """Tell whether something that cannot be looked into may be a trace, or a folder or an archive with some."""
    plain = compression.without_suffix(name)
    return has_input_name(name) or has_archive_name(name) or plain.endswith(".json") or not _SUFFIX.search(plain)
