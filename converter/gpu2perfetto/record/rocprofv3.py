"""Finds rocprofv3 and its decoder, and runs the user's program under it."""

import os
import re
import select
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from tempfile import TemporaryDirectory

from gpu2perfetto.common.errors import Gpu2PerfettoError

NAME = "rocprofv3"
DECODER = "librocprof-trace-decoder.so"
INSTALL_DECODER = (
    f"install {DECODER} from https://github.com/ROCm/rocprof-trace-decoder/releases into ROCm's lib folder, or set "
    "ROCPROF_ATT_LIBRARY_PATH to the folder that holds it"
)
_NEEDED_FLAGS = ("--att", "--att-target-cu", "--att-shader-engine-mask", "--att-buffer-size", "--att-simd-select")
_STDERR = 2
_READ_BYTES = 2**20  # no pipe holds more
_POLL_SECONDS = 0.1
_OVERLAP_BYTES = 100  # longer than any message


class Message(Enum):
    """What rocprofv3 says on stderr about a failure. For most of them, it still exits with 0."""

    NO_DECODER = b"rocprof-trace-decoder library path not found"
    UNLOADABLE_DECODER = b"Error loading decoder"
    BUFFER_FULL = b"Thread trace buffer full"
    DATA_LOST = b"Data Lost"
    TOO_MANY_COUNTERS = b"Request exceeds the capabilities"
    UNKNOWN_COUNTERS = b"Unable to find all counters"


@dataclass(frozen=True)
class Installation:
    """An installed rocprofv3, with the flags that its help lists and the folder of its decoder, if that is known."""

    path: str = NAME
    flags: frozenset[str] = frozenset()
    decoder_folder: str | None = None


def find_installation() -> Installation:
    """The rocprofv3 on PATH, or else ROCm's. It must be able to record and decode a thread trace."""
    rocm = os.environ.get("ROCM_PATH") or "/opt/rocm"
    path = shutil.which(NAME) or shutil.which(NAME, path=os.path.join(rocm, "bin"))
    if not path:
        raise Gpu2PerfettoError(
            f"{NAME} is neither on PATH nor in {rocm}/bin; install rocprofiler-sdk from ROCm 7.0 or later, or set "
            "ROCM_PATH"
        )
    asked = _ask([path, "--help"])
    if asked.returncode:
        cause = asked.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise Gpu2PerfettoError(f"{path} --help {ending(asked.returncode)}; reinstall rocprofiler-sdk: {cause}")
    flags = frozenset(re.findall(r"--[a-z][a-z-]*", asked.stdout.decode(errors="replace")))
    if missing := [flag for flag in _NEEDED_FLAGS if flag not in flags]:
        raise Gpu2PerfettoError(f"{path} is too old: it has no {missing[0]}; install ROCm 7.0 or later")
    return Installation(path, flags, _decoder_folder(path, rocm))


def _decoder_folder(path: str, rocm: str) -> str | None:
    """The first of the usual folders that holds the decoder, or None if only rocprofv3 itself knows where it is."""
    listed = (os.environ.get(name, "").split(os.pathsep) for name in ("ROCPROF_ATT_LIBRARY_PATH", "LD_LIBRARY_PATH"))
    folders = [Path(folder) for folders in listed for folder in folders if folder]
    for folder in [*folders, Path(path).resolve().parent.parent / "lib", Path(rocm, "lib")]:
        if any(folder.glob(f"{DECODER}*")):
            return str(folder.absolute())
    # Where pip installed ROCm, the program on PATH is only a script that starts the real one. But with this variable
    # set to a wrong folder, rocprofv3 would search the whole file system.
    if not os.environ.get("ROCPROF_ATT_LIBRARY_PATH"):
        with TemporaryDirectory(prefix="gpu2perfetto-") as scratch:
            if Message.NO_DECODER.value not in _ask([path, "--att", "-d", scratch, "--", "true"]).stderr:
                return None
    raise Gpu2PerfettoError(f"{NAME} has no thread trace decoder; {INSTALL_DECODER}")


def _ask(command: list[str]) -> "subprocess.CompletedProcess[bytes]":
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)


def ending(status: int) -> str:
    """How a process ended, as the rest of a sentence."""
    if status >= 0:
        return f"exited with status {status}"
    return f"was ended by signal {-status} ({signal.strsignal(-status)})"


def run(command: Sequence[str], variables: Mapping[str, str]) -> tuple[int, set[Message]]:
    """Run a command with all its output on our stderr. Return its status and the messages that it gave."""
    sys.stderr.flush()
    messages: set[Message] = set()
    process = subprocess.Popen(command, env={**variables, **os.environ}, stdout=_STDERR, stderr=subprocess.PIPE)
    with _passing_signals_to(process), process:
        recent = b""
        for chunk in _error_output(process):
            with suppress(OSError):  # a closed terminal must not keep the program from ending
                sys.stderr.buffer.write(chunk)
                sys.stderr.buffer.flush()
            recent = recent[-_OVERLAP_BYTES:] + chunk
            messages.update(message for message in Message if message.value in recent)
    return process.returncode, messages


def _error_output(process: "subprocess.Popen[bytes]") -> Iterator[bytes]:
    """What the process writes to stderr until it ends. A server that it leaves behind may keep the pipe open."""
    assert process.stderr
    pipe, has_ended = process.stderr.fileno(), False
    while not has_ended:
        has_ended = process.poll() is not None
        if select.select([pipe], [], [], 0 if has_ended else _POLL_SECONDS)[0]:
            if not (chunk := os.read(pipe, _READ_BYTES)):
                return
            yield chunk


@contextmanager
def _passing_signals_to(process: "subprocess.Popen[bytes]") -> Iterator[None]:
    """Leave it to the program how to end on a signal, and raise KeyboardInterrupt only once it has."""
    received = []

    def pass_on(number: int, frame: object) -> None:
        received.append(number)
        if number != signal.SIGINT or not _is_in_foreground():  # or the terminal has sent it Ctrl-C already
            process.send_signal(number)

    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    before = {n: signal.signal(n, pass_on) for n in numbers if signal.getsignal(n) != signal.SIG_IGN}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if received:
        raise KeyboardInterrupt


def _is_in_foreground() -> bool:
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
