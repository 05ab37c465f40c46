"""What Intel's graphics compiler says about the kernels that it compiled."""

import json
from dataclasses import dataclass
from typing import Any, TypeAlias

from gpu2perfetto.common.text import demangled
from gpu2perfetto.model.sources import Source

Value: TypeAlias = bool | int | float | str


def as_value(value: Any) -> Value:
    """Turn a JSON value into an argument, which can be no list or object."""
    return value if isinstance(value, bool | int | float | str) else json.dumps(value, ensure_ascii=False)


def short_name(kernel: str, length: int) -> str:
    """Shorten a name in the middle, since the names of SYCL kernels differ at their ends."""
    return kernel if len(kernel) <= length else f"{kernel[: length // 2]}…{kernel[-((length - 1) // 2) :]}"


@dataclass(frozen=True)
class Usage:
    """What a compilation needs, of the statistics that are shown by name. What a file does not state is None.

    `scratch_bytes` hold spilled variables if `spills` is true, and a call stack if it is false.
    """

    registers: int | None
    register_budget: int | None
    pressure: int | None
    threads: int | None
    instructions: int | None
    static_cycles: int | None
    scratch_bytes: int | None
    spills: bool | None


@dataclass(frozen=True)
class Compilation(Source):
    """One try at compiling one kernel.

    `program` is shared by the kernels that were built together, and `simd` and `retry` are None if the file's name
    does not say. `kept` is None if unknown, and `kept_by` is the evidence: "zeinfo", "only try" or "assumed".
    `statistics` has the file's own keys, but for the name. A list or object in it is JSON text.
    """

    kind = "intel"
    program: str
    name: str
    simd: int | None
    retry: int | None
    usage: Usage
    statistics: dict[str, Value]
    kept: bool | None = None
    kept_by: str | None = None

    @property
    def readable_name(self) -> str:
        """The name as timelines print it. A SYCL kernel is named by a type."""
        return demangled(self.name).removeprefix("typeinfo name for ")

    @property
    def binary_hash(self) -> str | None:
        """The hash of the machine code. Only a `.stats.json` has it."""
        return str(self.statistics["binaryHash"]) if "binaryHash" in self.statistics else None

    @property
    def spills(self) -> bool | None:
        return self.usage.spills

    @property
    def spill_note(self) -> str:
        size = self.usage.scratch_bytes
        if self.spills:
            return f"spills {size:,} bytes" if size else "spills"
        use = "spills or call stack" if self.spills is None else "call stack"
        return f"{size:,} bytes of {use}" if size else ""
