"""Models which resource limits the waves that a SIMD can hold. The model is LLVM's; see docs/hardware.md."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from gpu2perfetto.model.assembly import Statement, registers_in
from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.chips import SGPR_GRANULE, WAVE64, Chip, possible_chips
from gpu2perfetto.model.code import Code
from gpu2perfetto.model.operations import loads_into_lds
from gpu2perfetto.model.se_trace import SIMDS
from gpu2perfetto.model.table import Flags, Ints, distinct

WAVE_SLOTS, VGPRS, SGPRS, LDS, WORKGROUPS = "wave slots", "VGPRs", "SGPRs", "LDS", "workgroup size"

_USES_LDS = re.compile(r"ds_(?!b?permute|swizzle|nop)|tensor_|flat_|.*lds$")
_RESERVED_SGPRS = 6  # vcc, flat_scratch and xnack_mask
_ACCUMULATORS_ALIGNMENT = 4


@dataclass(eq=False)
class OccupancyModel:
    """What a kernel needs, and how many of its waves each resource lets a SIMD hold.

    `estimated` names what was taken from the code because no file states it: `chip`, and keys of `resources`.
    `unknown` names the limits that could not be worked out. While there are any, `limits` are upper bounds.
    """

    chip: str
    resources: dict[str, int]
    estimated: tuple[str, ...]
    limits: dict[str, int]
    unknown: tuple[str, ...]

    @property
    def limited_by(self) -> str | None:
        """The tightest limit, unless one that is unknown could be tighter."""
        tightest = min(self.limits, key=self.limits.__getitem__, default=None)
        return tightest if tightest and (not self.unknown or self.limits[tightest] == 1) else None


def occupancy_model(capture: Capture, code: Code, hits: Ints | None = None) -> OccupancyModel:
    """Model a capture's occupancy. With `hits` for each row, only the registers of functions that ran count."""
    chips = code.on_chip(capture.gpu.name, capture.generation).chips
    if not chips:
        slots = {WAVE_SLOTS: capture.gpu.max_waves_per_simd} if capture.gpu.max_waves_per_simd else {}
        return OccupancyModel(capture.gpu.name, capture.resources, (), slots, (VGPRS, LDS))
    used = _used_by(_kernel_statements(capture, code, hits))
    needs = [_completed(capture.resources, chip, used) for chip in chips]
    resources = _agreed(needs)
    estimated = tuple(name for name, value in resources.items() if capture.resources.get(name) != value)
    if "lds_blocks" in capture.resources and "lds_bytes" not in resources:
        resources["lds_blocks"] = capture.resources["lds_blocks"]
    each = [limits_on(chip, chip_needs) for chip, chip_needs in zip(chips, needs, strict=True)]
    limits = _agreed(each)
    unknown = tuple(dict.fromkeys(name for chip_limits in each for name in chip_limits if name not in limits))
    is_told = len(chips) == 1 or chips[0] not in possible_chips(capture.gpu.name)
    if is_told and chips[0].name != capture.gpu.name:
        return OccupancyModel(chips[0].name, resources, ("chip", *estimated), limits, unknown)
    return OccupancyModel(capture.gpu.name, resources, estimated, limits, unknown)


def limits_on(chip: Chip, resources: Mapping[str, int]) -> dict[str, int | None]:
    """Count the waves on a SIMD that each resource allows. It is None where `resources` does not say enough."""
    wave_size = resources.get("wave_size", chip.wave_size)
    limits: dict[str, int | None] = {WAVE_SLOTS: chip.wave_slots, VGPRS: None}
    if "vgprs" in resources:
        taken = _rounded_up(max(resources["vgprs"], 1) * wave_size // chip.wave_size, chip.vgpr_granule)
        limits[VGPRS] = max(1, chip.vgprs // taken)
    if chip.sgprs and resources.get("sgprs"):
        limits[SGPRS] = max(1, chip.sgprs // resources["sgprs"])
    waves = _divided_up(resources.get("workgroup_size", 0), wave_size)
    if (lds_bytes := resources.get("lds_bytes")) != 0:
        limits[LDS] = _waves_on_a_simd(chip.lds_bytes // lds_bytes, waves) if lds_bytes and waves else None
    if waves > 1:
        whole_workgroups = _waves_on_a_simd(min(SIMDS * chip.wave_slots // waves, chip.barriers), waves)
        if whole_workgroups < chip.wave_slots:
            limits[WORKGROUPS] = whole_workgroups
    return limits


def lds_for_another_workgroup(chip: Chip, lds_bytes: int) -> int:
    """Give the most LDS that a workgroup may have if a CU is to hold one more of them."""
    fitting = chip.lds_bytes // (max(chip.lds_bytes // lds_bytes, 1) + 1)
    return fitting - fitting % (chip.lds_block or 1)


def _waves_on_a_simd(workgroups: int, waves_in_each: int) -> int:
    """Count the waves on the fullest SIMD of a CU that holds these workgroups. A kernel that ran had room for one."""
    return _divided_up(max(workgroups, 1) * waves_in_each, SIMDS)


def _agreed(each: list[dict[str, int]] | list[dict[str, int | None]]) -> dict[str, int]:
    """Keep the values that are known, and the same on every chip that the capture can be from."""
    known = {name: value for name, value in each[0].items() if value is not None}
    return {name: value for name, value in known.items() if all(other.get(name) == value for other in each)}


class _Used(NamedTuple):
    """What a kernel's instructions show that it needs. `registers` counts each file up to the highest one named."""

    registers: Counter[str]
    lds: bool
    is_wave64: bool


def _kernel_statements(capture: Capture, code: Code, hits: Ints | None) -> list[Statement]:
    functions = code.functions
    if hits is not None and hits[: len(code)].any():
        symbols = {functions.values[number][1] for number in distinct(functions.of_row[hits[: len(code)] != 0])}
    else:
        symbols = {kernel.symbol for kernel in capture.kernels}
    chosen: Flags = functions.map(lambda function: function[1] in symbols or not function[1], bool)
    return [code.statements.values[number] for number in distinct(code.statements.of_row[:-1][chosen]).tolist()]


def _used_by(statements: list[Statement]) -> _Used | None:
    """Find what instructions use. The result is None if one has no text, since that could use anything."""
    mnemonics = {statement.mnemonic for statement in statements}
    if not mnemonics or "" in mnemonics:
        return None
    operands = Counter(operand for statement in statements for half in statement.halves for operand in half.operands)
    registers: Counter[str] = Counter()
    for named in registers_in(" ".join(operands)):
        registers[named.file] = max(registers[named.file], named.last + 1)
    lds = any(map(_USES_LDS.match, mnemonics)) or any(map(loads_into_lds, statements))
    # A wave32 names only the lower halves of the lane masks.
    return _Used(registers, lds, operands["exec"] + operands["vcc"] > operands["exec_lo"] + operands["vcc_lo"])


def _completed(stated: dict[str, int], chip: Chip, used: _Used | None) -> dict[str, int]:
    """Add estimates to the stated resources, from what the kernel's instructions use."""
    resources = dict(stated)
    if (blocks := resources.pop("lds_blocks", None)) is not None:
        resources["lds_bytes"] = blocks * chip.lds_block
    if used is None:
        return resources
    vgprs, accumulators = used.registers["v"], used.registers["a"]
    if chip.unified_registers and accumulators:
        vgprs = _rounded_up(vgprs, _ACCUMULATORS_ALIGNMENT) + accumulators
    vgprs = max(vgprs, accumulators)
    if "wave_size" not in stated and chip.wave_size != WAVE64 and chip.has_wave64 and used.is_wave64:
        resources["wave_size"] = WAVE64
        if stated.get("vgprs", 0) >= 2 * vgprs:  # a launch's registers were read as those of a wave32
            resources["vgprs"] //= 2
    resources.setdefault("vgprs", _rounded_up(max(vgprs, 1), chip.vgprs_in_blocks(1, resources.get("wave_size", 0))))
    if chip.sgprs:
        resources.setdefault("sgprs", _rounded_up(used.registers["s"] + _RESERVED_SGPRS, SGPR_GRANULE))
    if not used.lds:
        resources.setdefault("lds_bytes", 0)
    return resources


def _divided_up(value: int, divisor: int) -> int:
    return -(-value // divisor)


def _rounded_up(value: int, granule: int) -> int:
    return _divided_up(value, granule) * granule
