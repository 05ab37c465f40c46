"""What a fuzz target is. A module of this package registers its targets by name, in a dictionary called TARGETS."""

import os
import pkgutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path

from gpu2perfetto import Gpu2PerfettoError
from gpu2perfetto.inputs.files import File

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"


@dataclass(frozen=True)
class Target:
    """One parser, which takes any bytes and may raise only the project's own error.

    `compiled` targets run under AddressSanitizer. A `slow` one runs whole commands.
    """

    parse: Callable[[bytes], object]
    seeds: Callable[[], list[bytes]]
    compiled: bool = False
    longest: int = 1024
    slow: bool = False

    def __call__(self, data: bytes) -> None:
        with suppress(Gpu2PerfettoError):
            self.parse(data)


@cache
def scratch() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory(prefix="fuzz-", dir=os.environ.get("FUZZ_SCRATCH"))


def file_of(name: str, data: bytes) -> File:
    path = Path(scratch().name, name)
    path.write_bytes(data)
    return File(path, name, name, True, path)


def fixtures(*patterns: str) -> Callable[[], list[bytes]]:
    return lambda: [path.read_bytes() for pattern in patterns for path in sorted(FIXTURES.glob(pattern))]


def all_targets() -> dict[str, Target]:
    names = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    modules = [import_module(f"fuzz.{name}") for name in names if name not in ("__main__", "worker")]
    return {name: target for module in modules for name, target in getattr(module, "TARGETS", {}).items()}
