"""The files under the user's paths, with archives unpacked."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from gpu2perfetto.errors import InputError
from gpu2perfetto.inputs.archives import Unpacker, is_archive
from gpu2perfetto.text import printable

HEAD_BYTES = 4096


@dataclass(frozen=True, eq=False)
class File:
    """`path` is where the bytes are, and `name` what the user knows the file as: they differ inside an archive.

    `root` is the name of the user's path that led to it. `named` says that the user named this very file, and
    `origin` is the file on the user's disk: itself, or its archive.
    """

    path: Path
    name: str
    root: str
    named: bool
    origin: Path

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """A stream of the file's bytes, which can seek."""
        try:
            with self.path.open("rb") as stream:
                yield stream
        except OSError as error:
            raise self.error(f"cannot be read: {error.strerror}") from None

    def read(self, size: int = -1) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    @property
    def size(self) -> int:
        with self.open() as stream:
            return stream.seek(0, os.SEEK_END)

    @cached_property
    def head(self) -> bytes:
        """The first bytes, to tell the format by."""
        return self.read(HEAD_BYTES)

    def error(self, cause: str) -> InputError:
        return InputError(self.name, cause)


def file_at(path: Path) -> File:
    """A file that an option names."""
    name = printable(str(path))
    return File(path, name, name, True, path)


def find_files(paths: Iterable[Path], unpacker: Unpacker) -> list[File]:
    """Each regular file once, in an order that does not depend on the file system."""
    found: dict[Path, File] = {}
    for path in paths:
        name = printable(str(path))
        if not path.exists():
            raise InputError(name, "there is no such file or folder")
        if not (path.is_dir() or path.is_file()):
            raise InputError(name, "is neither a regular file nor a folder; save it to a file first")
        path = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
        inside = _walk(path, name, name) if path.is_dir() else [File(path, name, name, True, path)]
        for file in inside:
            if file.path not in found or file.named:
                found[file.path] = file
    return [inner for file in found.values() for inner in _unpacked(file, unpacker, depth=0)]


def _walk(folder: Path, name: str, root: str, origin: Path | None = None) -> Iterator[File]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(child for child in folders if not _is_clutter(child))
        inside, home = os.path.normpath(os.path.join(name, printable(os.path.relpath(parent, folder)))), Path(parent)
        for child in sorted(files):
            if not _is_clutter(child) and (path := home / child).is_file():
                yield File(path, os.path.join(inside, printable(child)), root, False, origin or path)


def _is_clutter(name: str) -> bool:
    return name.startswith("._") or name in ("__MACOSX", ".DS_Store", ".git")


def _unpacked(file: File, unpacker: Unpacker, depth: int) -> Iterator[File]:
    if not is_archive(file.path, by_content=file.named):
        yield file
        return
    folder = unpacker.unpack(file.path, file.name, depth)
    for member in _walk(folder, file.name, file.root, file.origin):
        yield from _unpacked(member, unpacker, depth + 1)
