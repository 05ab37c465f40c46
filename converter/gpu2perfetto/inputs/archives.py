"""Unpacks zip and tar archives into a scratch folder, within `limits`."""

import errno
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO, TypeAlias

from gpu2perfetto import limits
from gpu2perfetto.errors import Gpu2PerfettoError, LimitError
from gpu2perfetto.model.problems import Problem
from gpu2perfetto.text import is_archive_name, printable

TAR_START = re.compile(rb"\x1f\x8b|BZh|\xfd7zXZ|.{257}ustar", re.DOTALL)
BLOCK_BYTES = 1 << 20
NAME_ERRORS = (errno.ENAMETOOLONG, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.EINVAL, errno.EILSEQ)

Member: TypeAlias = tuple[str, int, Callable[[], IO[bytes] | None] | None]  # name, size, opener of a regular file


def is_archive(path: Path, by_content: bool) -> bool:
    """Inside a folder only the name counts, since many files that are not captures are zip archives."""
    if is_archive_name(path.name):
        return True
    try:
        return by_content and (_is_zip(path) or _is_tar(path))
    except Exception:  # as in `unpack`
        return False


def _is_zip(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(2) == b"PK"


def _is_tar(path: Path) -> bool:
    with path.open("rb") as stream:
        if not TAR_START.match(stream.read(tarfile.BLOCKSIZE)):
            return False
    with tarfile.open(path) as archive:
        return archive.next() is not None


def _members(path: Path) -> Iterator[Member]:
    if _is_zip(path):
        with zipfile.ZipFile(path) as packed:
            for entry in packed.filelist:
                is_folder = entry.filename.endswith("/")  # is_dir fails on an empty name
                yield entry.filename, entry.file_size, None if is_folder else partial(packed.open, entry)
    else:
        with tarfile.open(path) as tar:
            yield from ((e.name, e.size, partial(tar.extractfile, e) if e.isreg() or e.islnk() else None) for e in tar)


class Unpacker:
    """Only regular files are unpacked, so no link leads out of the scratch folder."""

    def __init__(self, scratch: Path) -> None:
        self.problems: list[Problem] = []
        self._scratch = scratch
        self._archives = self._members = self._bytes = self._packed_bytes = 0

    def unpack(self, path: Path, name: str, depth: int) -> Path:
        """The folder that now holds the archive's files; of a damaged archive, those before the damage."""
        if depth >= limits.ARCHIVE_DEPTH:
            raise LimitError(f"{name}: archives are nested past the limit of {limits.ARCHIVE_DEPTH}; unpack it first")
        self._archives += 1
        self._packed_bytes += 0 if depth else path.stat().st_size
        folder = self._scratch / str(self._archives)
        folder.mkdir()
        try:
            for member, size, opener in _members(path):
                self._members += 1
                self._check_limits(name, size)
                if opener and (stream := opener()):
                    with stream:
                        if copy := self._created(folder, member, name):
                            self._copy(stream, copy, name)
        except Gpu2PerfettoError:
            raise
        except Exception as error:  # zipfile and tarfile trust sizes, offsets and links, and fail in many ways
            detail = printable(str(error).partition("\n")[0] or type(error).__name__)
            cause = f"the archive is damaged, cut short or of an unknown kind ({detail})"
            self.problems.append(Problem("damaged_archive", cause, name, partial=True))
        return folder

    def _check_limits(self, name: str, coming_bytes: int) -> None:
        room = limits.unpacked_room(self._packed_bytes)
        if self._members > limits.ARCHIVE_MEMBERS:
            raise LimitError(f"{name}: holds more than the limit of {limits.ARCHIVE_MEMBERS:,} members")
        if self._bytes + coming_bytes > room:
            raise LimitError(f"{name}: unpacks to more than the limit of {room:,} bytes; unpack it yourself")

    def _created(self, folder: Path, member: str, name: str) -> IO[bytes] | None:
        inside = PurePosixPath(member.replace("\\", "/"))
        if inside.is_absolute() or PureWindowsPath(member).drive or ".." in inside.parts or not inside.parts:
            fault = "points outside the archive"
        else:
            try:
                (folder / inside).parent.mkdir(parents=True, exist_ok=True)
                return (folder / inside).open("wb", buffering=0)
            except OSError as error:
                if error.errno not in NAME_ERRORS:
                    raise self._no_room(name, error) from None
                fault = f"cannot be a file of that name ({error.strerror})"
        cause = f"the member {printable(member)!r} {fault}, and was left out"
        self.problems.append(Problem("unsafe_name", cause, name, partial=True))
        return None

    def _copy(self, stream: IO[bytes], copy: IO[bytes], name: str) -> None:
        with copy:
            while block := stream.read(BLOCK_BYTES):
                self._bytes += len(block)
                self._check_limits(name, 0)
                try:
                    while block:  # a disk that is nearly full takes a part, and fails only at the next write
                        block = block[copy.write(block) :]
                except OSError as error:
                    raise self._no_room(name, error) from None

    def _no_room(self, name: str, error: OSError) -> Gpu2PerfettoError:
        return Gpu2PerfettoError(
            f"{name}: cannot be unpacked into {self._scratch.parent}: {error.strerror}; set TMPDIR"
        )
