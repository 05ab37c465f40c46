"""Unpacks archives and compressed files into a scratch folder, within `limits`."""

import errno
import re
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO, TypeAlias

from gpu2perfetto.common import limits
from gpu2perfetto.common.errors import Gpu2PerfettoError, LimitError
from gpu2perfetto.common.text import printable
from gpu2perfetto.inputs.compression import CompressionError, blocks_of, decompressing, is_compressed
from gpu2perfetto.model.problems import LocatedProblem

BLOCK_BYTES = 1 << 20
NAME_ERRORS = (errno.ENAMETOOLONG, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.EINVAL, errno.EILSEQ)

_ARCHIVE_NAME = re.compile(r"\.(zip|7z|rar|t(gz|bz2?|xz|zst)|tar(\.(gz|bz2|xz|zstd?|lz4|lzma|lz|z))?)$", re.IGNORECASE)
# The endings that the profilers give their files. A loss that touches such a name makes the input partial.
_INPUT_NAME = re.compile(
    r"\.(att|rgp|htrace|pftrace|perfetto-trace)\b|filenames\.json|se\d+_sm\d+_sl|_code_object_id_|_results\.(db|json)"
    r"|_kernel_trace\.csv|\.(stats|trace)\.json|ui_output_|_shader_engine_"
)
_ZIP_START, _TAR_START = re.compile(rb"PK[\3\5\7]"), re.compile(rb".{257}ustar", re.DOTALL)
_TAR_HEADER_BYTES = 512

Member: TypeAlias = tuple[str, int, Callable[[], IO[bytes] | None] | None]  # name, size, opener of a regular file


def has_archive_name(name: str) -> bool:
    return _ARCHIVE_NAME.search(name) is not None


def has_input_name(name: str) -> bool:
    return _INPUT_NAME.search(name) is not None


def is_archive(path: Path, by_content: bool) -> bool:
    """Tell whether to unpack a file. In a folder only its name counts, since many other formats are zip archives."""
    if has_archive_name(path.name):
        return True
    with suppress(Exception), path.open("rb") as stored:  # the file's reader will say what is wrong with it
        head = decompressing(stored).read(_TAR_HEADER_BYTES) if by_content else b""
        return bool(_ZIP_START.match(head) or _TAR_START.match(head))
    return False


def _members(path: Path) -> Iterator[Member]:
    import tarfile
    import zipfile

    with path.open("rb") as stored, decompressing(stored) as stream:
        is_zip = _ZIP_START.match(stream.read(4))
        stream.seek(0)
        if is_zip:
            with zipfile.ZipFile(stream) as packed:
                for entry in packed.filelist:
                    is_folder = entry.filename.endswith("/")  # is_dir fails on an empty name
                    yield entry.filename, entry.file_size, None if is_folder else partial(packed.open, entry)
        else:
            with tarfile.open(fileobj=stream, mode="r:") as tar:
                for member in tar:
                    is_file = member.isreg() or member.islnk()
                    yield member.name, member.size, partial(tar.extractfile, member) if is_file else None


class UnpackLimit:
    """How much may still come out of one file on the user's disk, the archives within it included."""

    def __init__(self, packed_bytes: int, most_bytes: int) -> None:
        self.most_bytes = min(limits.unpacked_room(packed_bytes), most_bytes)
        self.members = self.bytes = 0

    def check(self, name: str, coming_bytes: int = 0) -> None:
        if self.members > limits.ARCHIVE_MEMBERS:
            raise LimitError(f"{name}: holds more than the limit of {limits.ARCHIVE_MEMBERS:,} members")
        if self.bytes + coming_bytes > self.most_bytes:
            raise LimitError(f"{name}: unpacks to more than the limit of {self.most_bytes:,} bytes; unpack it yourself")


class Unpacker:
    """The scratch folder of one job, and the problems that came up in finding and unpacking its files.

    Only regular files are unpacked, so no link leads out of the scratch folder.
    """

    def __init__(self, scratch: Path) -> None:
        self.problems: list[LocatedProblem] = []
        self._scratch = scratch
        self._written_bytes = 0
        self._limit = UnpackLimit(0, 0)  # of the outermost archive that is being unpacked
        self._copies: dict[Path, Path] = {}
        self._lock = threading.Lock()

    def unpack(self, path: Path, name: str, depth: int, named: bool = True) -> Path:
        """Unpack an archive, up to any damage, and return the folder that holds its files.

        An archive that the user did not name may be about anything. So its faults never end the job, and they make
        the input partial only if it shows signs of holding some.
        """
        folder = self._new_folder()
        names: list[str] = []
        problems: list[LocatedProblem] = []
        try:
            if depth >= limits.ARCHIVE_DEPTH:
                cause = f"archives are nested past the limit of {limits.ARCHIVE_DEPTH}; unpack it first"
                raise LimitError(f"{name}: {cause}")
            self._limit = self._limit if depth else self._limit_for(path)
            self._extract(path, name, folder, names, problems)
        except Gpu2PerfettoError as error:
            if named:
                raise
            problems.append(LocatedProblem("damaged_archive", str(error).removeprefix(f"{name}: "), name))
        except Exception as error:  # zipfile and tarfile trust sizes, offsets and links, and fail in many ways
            problems.append(LocatedProblem("damaged_archive", _fault_of(error), name))
        if problems and not (named or any(map(has_input_name, names or [_raw_start(path)]))):
            cause = f"{problems[-1].cause}; no file in it is known to be a trace"
            problems = [LocatedProblem("archive_left_out", cause, name)]
        self.problems += problems
        return folder

    def decompressed(self, path: Path, name: str) -> Path:
        """Return a copy of a compressed file's content, up to any damage. It is made once, for all threads."""
        with self._lock:
            if path not in self._copies:
                copy = self._new_folder() / "content"
                try:
                    with path.open("rb") as stored, self._opened_for_writing(copy, name) as stream:
                        self._write(blocks_of(stored), stream, name, self._limit_for(path))
                except CompressionError as error:
                    self.problems.append(LocatedProblem("damaged_compression", str(error), name))
                self._copies[path] = copy
            return self._copies[path]

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def _limit_for(self, path: Path) -> UnpackLimit:
        return UnpackLimit(path.stat().st_size, limits.UNPACKED_BYTES - self._written_bytes)

    def _extract(self, path: Path, name: str, folder: Path, names: list[str], problems: list[LocatedProblem]) -> None:
        """Unpack the archive into the folder. `names` collects those of the members that were seen."""
        for member, size, opener in _members(path):
            names.append(member)
            self._limit.members += 1
            self._limit.check(name, size)
            if opener and (stream := opener()):
                with stream:
                    if copy := self._created(folder, member, name, problems):
                        with copy:
                            self._write(iter(partial(stream.read, BLOCK_BYTES), b""), copy, name, self._limit)

    def _created(self, folder: Path, member: str, name: str, problems: list[LocatedProblem]) -> IO[bytes] | None:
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
        problems.append(
            LocatedProblem("unsafe_name", f"the member {printable(member)!r} {fault}, and was left out", name)
        )
        return None

    def _opened_for_writing(self, path: Path, name: str) -> IO[bytes]:
        try:
            return path.open("wb", buffering=0)
        except OSError as error:
            raise self._no_room(name, error) from None

    def _write(self, blocks: Iterable[bytes], copy: IO[bytes], name: str, limit: UnpackLimit) -> None:
        for block in blocks:
            limit.bytes += len(block)
            limit.check(name)
            self._written_bytes += len(block)
            try:
                while block:  # a disk that is nearly full takes a part, and fails only at the next write
                    block = block[copy.write(block) :]
            except OSError as error:
                raise self._no_room(name, error) from None

    def _no_room(self, name: str, error: OSError) -> Gpu2PerfettoError:
        cause = f"cannot be unpacked into {self._scratch.parent}: {error.strerror}; set TMPDIR"
        return Gpu2PerfettoError(f"{name}: {cause}")


def _fault_of(error: Exception) -> str:
    if isinstance(error, PermissionError):
        return f"cannot be read: {error.strerror}"
    detail = printable(str(error).partition("\n")[0] or type(error).__name__)
    return f"the archive is damaged, cut short, or neither zip nor tar ({detail})"


def _raw_start(path: Path) -> str:
    """Read an archive's first bytes as text. They have members' names even if a zip archive has lost its directory."""
    with suppress(OSError), path.open("rb") as stored:
        start = stored.read(BLOCK_BYTES)
        return "" if is_compressed(start) else start.decode("latin-1")
    return ""
