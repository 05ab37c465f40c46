"""What Intel's graphics compiler says about the kernels that it compiled."""

import json
from dataclasses import dataclass
from typing import Any, TypeAlias

from gpu2perfetto.text import demangled

Value: TypeAlias = bool | int | float | str


def as_value(value: Any) -> Value:
    """A JSON value as an argument, which can be no list or object."""
    return value if isinstance(value, bool | int | float | str) else json.dumps(value, ensure_ascii=False)


def short_name(kernel: str, length: int) -> str:
    """Cut in the middle, since the names of SYCL kernels differ at their ends."""
    return kernel if len(kernel) <= length else f"{kernel[: length // 2]}…{kernel[-((length - 1) // 2) :]}"


@dataclass(frozen=True)
class Compilation:
    """One try at compiling one kernel.

    `program` is shared by the kernels that were built together, and `simd` and `retry` are None if the file's name
    does not say. `kept` is None if unknown, and `kept_by` is the evidence: "zeinfo", "only try" or "assumed".
    `statistics` has the file's own keys, but for the name. A list or object in it is JSON text.
    """

    file: str
    program: str
    name: str
    simd: int | None
    retry: int | None
    statistics: dict[str, Value]
    kept: bool | None = None
    kept_by: str | None = None

    @property
    def readable_name(self) -> str:
        """As timelines print it. A SYCL kernel is named by a type."""
        return demangled(self.name).removeprefix("typeinfo name for ")

    def number(self, key: str) -> int:
        """A statistic that counts something, or 0."""
        value = self.statistics.get(key)
        return value if isinstance(value, int) and 0 <= value < 2**63 else 0

    @property
    def spills(self) -> bool:
        """Scratch memory that no spilled variable refers to is a call stack."""
        return any(self.number(key) for key in ("numGRFSpillFill", "numFlagSpillStore", "numFlagSpillLoad"))

    @property
    def spill_note(self) -> str:
        size = self.number("GRFSpillSize")
        if self.spills:
            return f"spills {size:,} bytes" if size else "spills"
        return f"{size:,} bytes of call stack" if size else ""
