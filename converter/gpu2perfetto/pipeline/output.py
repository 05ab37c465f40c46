"""Output files, which take their places together, and only once all are whole."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import BinaryIO, Self

from gpu2perfetto.common.errors import Gpu2PerfettoError
from gpu2perfetto.common.interrupts import uninterrupted

BUFFER_BYTES = 2**21  # each write to the disk hands the GIL to another thread


@dataclass(frozen=True)
class _Pending:
    """A file that is written as `part`, and is to become `target`. The user knows that as `name`."""

    name: Path
    target: Path
    part: Path
    may_replace: Callable[[Path], bool] | None

    @property
    def earlier(self) -> Path:
        """Where the file that it replaces waits until all are in place."""
        return self.part.with_suffix(".old")


class Outputs:
    """The files of one command. Leaving the context puts all in their places or, after an error, none.

    `paths` then says where they are, in the order in which they were begun.
    """

    def __init__(self, inputs: Iterable[str]) -> None:
        self.paths: list[Path] = []
        self._inputs = inputs
        self._pending: list[_Pending] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with uninterrupted(), ExitStack() as undo:
            for pending in self._pending:
                undo.callback(_remove, pending.part)
            if failure:
                return
            for pending in self._pending:
                with _writing(pending.name):
                    self._put_in_place(pending, undo)
            undo.pop_all()
            for pending in self._pending:
                _remove(pending.earlier)

    @contextmanager
    def replacing(self, path: Path, follow_link: bool = True) -> Iterator[BinaryIO]:
        """Write a file that the user named. It replaces what is there, unless that is an input."""
        with _writing(path):
            if path.is_dir():
                raise Gpu2PerfettoError(f"{path}: is a folder; give the name of a file to write")
            if path.exists() and not path.is_file():
                raise Gpu2PerfettoError(f"{path}: is not a regular file, so an output cannot take its place")
            if path.exists() and self._is_input(path):
                raise Gpu2PerfettoError(f"{path}: is one of the inputs, and will not be overwritten; choose another -o")
            with self._begin(path, Path(os.path.realpath(path)) if follow_link else path, None) as file:
                yield file

    @contextmanager
    def adding(self, path: Path, may_replace: Callable[[Path], bool]) -> Iterator[BinaryIO]:
        """Write a file whose name we chose. If that of `a.pftrace` is taken, it becomes `a-2.pftrace`, and so on."""
        with _writing(path), self._begin(path, path, may_replace) as file:
            yield file

    def _is_input(self, path: Path) -> bool:
        return _identity(path) in self._input_identities

    @cached_property
    def _input_identities(self) -> set[tuple[int, int]]:
        return set(map(_identity, self._inputs))

    def _begin(self, name: Path, target: Path, may_replace: Callable[[Path], bool] | None) -> BinaryIO:
        """Only its owner can read the file until it gets the mode of its place."""
        part = target.with_name(f".gpu2perfetto-{os.urandom(6).hex()}.part")
        self._pending.append(_Pending(name, target, part, may_replace))
        return open(part, "xb", BUFFER_BYTES, opener=partial(os.open, mode=0o600))

    def _put_in_place(self, pending: _Pending, undo: ExitStack) -> None:
        target, is_new = self._claim(pending)
        if is_new:
            undo.callback(_remove, target)
        with suppress(OSError):  # some file systems have no owners or modes
            shutil.copymode(target, pending.part)
            if hasattr(os, "chown"):
                os.chown(pending.part, -1, target.stat().st_gid)
        if not is_new and pending is not self._pending[-1]:  # a later file may yet fail
            undo.callback(target.rename(pending.earlier).replace, target)
        pending.part.replace(target)
        self.paths.append(target if pending.may_replace else pending.name)

    def _claim(self, pending: _Pending) -> tuple[Path, bool]:
        """Return the file to replace, and whether it was made just now, which no other process can then do too."""
        target, numbers = pending.target, count(2)
        while True:
            with suppress(FileExistsError):
                target.touch(exist_ok=False)
                return target, True
            if not pending.may_replace:
                return target, False
            is_plain = target.is_file() and not target.is_symlink()
            if is_plain and pending.may_replace(target) and not self._is_input(target):
                return target, False
            target = pending.target.with_stem(f"{pending.target.stem}-{next(numbers)}")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Gpu2PerfettoError(f"{path}: cannot be written: {error.strerror or error}") from None


def _identity(path: str | Path) -> tuple[int, int]:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
