"""Holds what a results file gives, whatever its form."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from math import prod
from typing import Any

from gpu2perfetto.common.text import demangled, shortened
from gpu2perfetto.model.dispatches import Dispatch, Gpu
from gpu2perfetto.model.problems import LocatedProblem

NUMBER_END = 2**63


@dataclass(frozen=True)
class RecordedLoad:
    """A loaded code object. An absolute address, less `base`, is an ELF address."""

    code_object: int
    base: int
    size: int
    node: int | None


@dataclass(frozen=True)
class Results:
    """What the results files of one run say.

    A node is a GPU's logical node id. `nodes` gives it for each agent handle, which the CSV files lack. `file` is the
    one that stands for the run in messages. `counted_apart` has the dispatches of each counter file that are not
    among `dispatches`: no kernel trace was made with it, or that of another run lies there.
    """

    gpus: dict[int, Gpu] = field(default_factory=dict)  # by node
    nodes: dict[int, int] = field(default_factory=dict)
    dispatches: list[Dispatch] = field(default_factory=list)
    loads: list[RecordedLoad] = field(default_factory=list)
    problems: list[LocatedProblem] = field(default_factory=list)
    counted_apart: dict[str, list[Dispatch]] = field(default_factory=dict)  # by file
    file: str = field(default="", compare=False)


def number(value: object) -> int:
    if type(value) is not int or not 0 <= value < NUMBER_END:
        raise ValueError(f"{shortened(repr(value), 40)} is in place of a whole number")
    return value


def optional_number(record: Mapping[str, Any], *keys: str) -> int | None:
    """The number under the first of the keys that has a value."""
    for key in keys:
        if (value := record.get(key)) is not None:
            return number(value)
    return None


class KernelNames(dict[str, tuple[str, str]]):
    """Gives a kernel's name as it is shown and as it was recorded.

    A name can be tens of kilobytes long, so the dispatches of one file share the strings.
    """

    def __missing__(self, recorded: str) -> tuple[str, str]:
        return self.setdefault(recorded, (demangled(recorded.removesuffix(".kd")), recorded))


def gpu(name: str, product: str, known: Callable[[str], int | None]) -> Gpu:
    """The GPU that an agent's record describes. `known` gives each of its numbers by the name in the JSON form."""
    return Gpu(
        name,
        product or None,
        max_clock_mhz=known("max_engine_clk_fcompute") or 0,
        max_waves_per_simd=known("max_waves_per_simd") or 0,
        cus=known("cu_count") or None,
        ses=known("num_shader_banks") or None,
    )


def resources(
    *,
    vgprs: int | None,
    accumulation_vgprs: int | None,
    sgprs: int | None,
    lds_bytes: int | None,
    scratch_bytes: int | None,
    workgroup: Iterable[int | None],
    grid: Iterable[int | None],
) -> dict[str, int]:
    """The resources of a dispatch, without those that are not known."""
    values = {
        "vgprs": None if vgprs is None else vgprs + (accumulation_vgprs or 0),
        "sgprs": sgprs,
        "lds_bytes": lds_bytes,
        "scratch_bytes": scratch_bytes,
        "workgroup_size": prod(side or 0 for side in workgroup) or None,
        "grid_size": prod(side or 0 for side in grid) or None,
    }
    return {name: value for name, value in values.items() if value is not None and value < NUMBER_END}
