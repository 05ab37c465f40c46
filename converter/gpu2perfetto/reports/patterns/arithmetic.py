"""The patterns of arithmetic that the compiler expanded: one operation of the source that became many instructions.

The scheduler interleaves such sequences, so each is followed through its registers from one instruction, its anchor.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from gpu2perfetto.analysis.activities import Activity
from gpu2perfetto.common.text import counted
from gpu2perfetto.model.assembly import number_of
from gpu2perfetto.model.registers import VGPRS, registers_of
from gpu2perfetto.reports.patterns.accesses import address_operands
from gpu2perfetto.reports.patterns.dataflow import REACH, Dataflow, Match

_ACTIVITIES = (Activity.VALU_WORK, Activity.VALU_STALL)
_SELECT = "v_cndmask"
_FUSED = ("v_fma_f32", "v_fmac_f32", "v_fmamk_f32", "v_fmaak_f32")
_ADJUSTING = ("v_add_f32", "v_sub_f32", "v_mul_f32", "v_ldexp_f32", "v_pk_add_f32", "v_pk_mul_f32")
_INTEGER_ADDS = ("v_add_u32", "v_add_nc_u32", "v_add3_u32")
_HIGH_ADDS = ("v_addc_co_u32", "v_add_co_ci_u32")
_WIDE = ("v_lshl_add_u64", "v_lshlrev_b64", "v_mad_u64_u32", "v_mad_i64_i32", "v_mad_co_", "v_add_nc_u64", *_HIGH_ADDS)
_WITH_A_POINTER = ("global_load", "global_store")  # flat_ ones cannot take a scalar base
_DENORMAL_LIMITS = (0xC2FC0000, 0x00800000, 0xC2AEAC50)  # as floats: -126, 2^-126, and its natural logarithm
_BF16_HALF = 0x7FFF


def _sources(flow: Dataflow, steps: Iterable[int], *beginnings: str) -> list[int]:
    return [source for step in steps for source in flow.sources(step, *beginnings)]


def _users(flow: Dataflow, steps: Iterable[int], *beginnings: str) -> list[int]:
    return [user for step in steps for user in flow.users(step, *beginnings)]


def _denormal_tests(flow: Dataflow, select: int) -> list[int]:
    """Find the compares behind a select that test for denormals. Any other is the author's own."""
    compares = flow.sources(select, "v_cmp_gt_f32", "v_cmp_lt_f32")
    return [step for step in compares if any(_has_constant(flow, step, limit) for limit in _DENORMAL_LIMITS)]


def _scaling(flow: Dataflow, anchor: int) -> list[int]:
    """One compare feeds two selects, which adjust the anchor's input and its output."""
    for before in flow.sources(anchor, *_ADJUSTING, *_FUSED):
        for select in flow.sources(before, _SELECT):
            for compare in _denormal_tests(flow, select):
                selects = set(flow.users(compare, _SELECT)) - {select}
                for after in flow.users(anchor, *_ADJUSTING, *_FUSED):
                    if second := selects.intersection(flow.sources(after, _SELECT)):
                        # A fused adjustment also does work that stays.
                        adjusting = (step for step in (before, after) if flow.is_named(step, *_ADJUSTING))
                        return [compare, select, *second, *adjusting]
    return []


def _fast_exp_scaling(flow: Dataflow, anchor: int) -> list[int]:
    """One compare feeds two selects, which choose the input or a shifted one, and the result or a scaled one."""
    for before in _sources(flow, flow.sources(anchor, "v_mul_f32"), _SELECT):
        compares, shifts = _denormal_tests(flow, before), flow.sources(before, "v_add_f32")
        for after in set(_users(flow, compares, _SELECT)).intersection(flow.users(anchor, _SELECT)):
            scales = set(flow.sources(after, "v_mul_f32")).intersection(flow.users(anchor, "v_mul_f32"))
            if shifts and scales:
                return [*compares, shifts[0], before, *scales, after]
    return []


def _accurate_exp(flow: Dataflow, anchor: int) -> list[int]:
    """The input is split into a whole part, which v_ldexp applies, and a fraction. Two selects clamp the result."""
    scales = flow.users(anchor, "v_ldexp_f32")
    converts = _sources(flow, scales, "v_cvt_i32_f32")
    if not (rounds := _sources(flow, converts, "v_rndne_f32")):
        return []
    adds = flow.sources(anchor, "v_add_f32")
    parts = _sources(flow, adds, "v_sub_f32", *_FUSED)
    if not set(rounds) & set(_sources(flow, parts, "v_rndne_f32")):
        return []
    errors = _sources(flow, [part for part in parts if flow.is_named(part, *_FUSED)], *_FUSED)
    selects = _users(flow, scales, _SELECT)
    selects += _users(flow, selects, _SELECT)
    clamps = [(select, *found) for select in selects if (found := flow.sources(select, "v_cmp_ngt", "v_cmp_nlt"))]
    return [*scales, *converts, *rounds, *adds, *parts, *errors[:1], *(step for clamp in clamps for step in clamp)]


def _division(flow: Dataflow, anchor: int) -> list[int]:
    """Everything from the two v_div_scale to the anchor is surplus, but for the reciprocal."""
    found, queue = {anchor}, flow.sources(anchor, "v_div_fmas_f32")
    while queue:
        if (step := queue.pop()) not in found and anchor - step < REACH:
            found.add(step)
            if not flow.is_named(step, "v_div_scale"):
                queue += flow.sources(step, *_FUSED, "v_mul_f32", "v_rcp_f32", "v_div_scale_f32")
    is_whole = any(flow.is_named(step, "v_div_scale") for step in found)
    return [step for step in found if is_whole and not flow.is_named(step, "v_rcp")]


def _rounded_root(flow: Dataflow, anchor: int) -> list[int]:
    """The root's two neighbours are tried, and the best of the three is scaled back and checked for its class."""
    adds = flow.users(anchor, *_INTEGER_ADDS)
    if not {"1", "-1"} <= {operand for add in adds for operand in flow.steps[add].operands}:
        return []
    errors = _users(flow, adds, *_FUSED)
    compares = _users(flow, errors, "v_cmp")
    selects = _users(flow, compares, _SELECT)
    products = _users(flow, selects, "v_mul_f32")
    scales = [step for step in products if "0x37800000" in flow.steps[step].operands]
    scales += _users(flow, scales, _SELECT)
    last = [(step, *found) for step in _users(flow, scales, _SELECT) if (found := flow.sources(step, "v_cmp_class"))]
    return [*adds, *errors, *compares, *selects, *scales, *(step for check in last for step in check)]


def _bf16_rounding(flow: Dataflow, anchor: int) -> list[int]:
    """The lowest bit that stays is added with 0x7fff, and a select keeps a NaN one."""
    if flow.steps[anchor].operands[2:] != ["16", "1"]:
        return []
    adds = flow.users(anchor, *_INTEGER_ADDS)
    adds += _users(flow, [add for add in adds if not flow.is_named(add, "v_add3")], *_INTEGER_ADDS)
    if not any(_has_constant(flow, add, _BF16_HALF) for add in adds):
        return []
    surplus = [anchor, *adds]
    for select in _users(flow, [*adds, *_users(flow, adds, "v_lshrrev_b32", "v_and_b32")], _SELECT):
        if compares := flow.sources(select, "v_cmp_u_f32", "v_cmp_o_f32"):
            quiet = (step for step in flow.sources(select, "v_or_b32") if "0x400000" in flow.steps[step].operands)
            surplus += [select, *compares, *quiet]
    return surplus


def _has_constant(flow: Dataflow, step: int, value: int) -> bool:
    """Tell whether an operand is this number, or a register that the code sets to it."""
    return value in map(number_of, flow.steps[step].operands) or bool(
        flow.uses[step].reads & flow.constants.get(value, 0)
    )


def _wide_address(flow: Dataflow, anchor: int) -> list[int]:
    """The anchor takes its address from a pair of VGPRs, which 64-bit arithmetic gave or which a loop advances."""
    pointer = registers_of("".join(address_operands(flow.steps[anchor])[:1])) & VGPRS
    if pointer.bit_count() < 2:
        return []
    found = [step for step in flow.sources(anchor, *_WIDE) if flow.uses[step].writes & pointer]
    if not found and flow.structure.in_a_loop[flow.first_step.searchsorted(anchor)]:
        later = range(anchor + 1, min(anchor + REACH, len(flow.uses)))
        high = 1 << pointer.bit_length() - 1
        found = [step for step in later if flow.uses[step].writes & high][:1]
        found = [step for step in found if flow.uses[step].reads & high and flow.is_named(step, *_WIDE)]
    found += _sources(flow, found, *_WIDE)
    return found + [step for step in _sources(flow, found, "v_ashrrev_i32") if "31" in flow.steps[step].operands]


class Expansion(NamedTuple):
    """An operation that the compiler expands. `surplus` gives the steps around an anchor that the remedy removes."""

    name: str
    anchors: tuple[str, ...]
    surplus: Callable[[Dataflow, int], list[int]]
    purpose: str
    advice: str


_FLUSH = "-fgpu-flush-denormals-to-zero"
EXPANSIONS = (
    Expansion(
        "exp2", ("v_exp_f32",), _scaling, "scale its input and its result, which keeps denormal results",
        f"Call __builtin_amdgcn_exp2f, or compile with {_FLUSH}; -ffast-math alone does not remove the scaling. "
        "That changes results: those below 2^-126 become 0.",
    ),
    Expansion(
        "log2", ("v_log_f32",), _scaling, "scale its input and its result, which allows denormal inputs",
        f"Call __builtin_amdgcn_logf, which is to base 2, or compile with {_FLUSH}; -ffast-math alone does not remove "
        "the scaling. That changes results: an input below 2^-126 counts as 0.",
    ),
    Expansion(
        "fast exp", ("v_exp_f32",), _fast_exp_scaling, "adjust its input and result, which keeps denormal results",
        f"Call __builtin_amdgcn_exp2f on x times log2(e), or compile with {_FLUSH}. "
        "That changes results: those below 2^-126 become 0.",
    ),
    Expansion(
        "exp", ("v_exp_f32",), _accurate_exp, "reduce its input and clamp its result, for full accuracy",
        f"Call __builtin_amdgcn_exp2f on x times log2(e), or compile with -ffast-math and {_FLUSH}. "
        "That changes results: they lose some accuracy, and denormal ones become 0.",
    ),
    Expansion(
        "division", ("v_div_fixup_f32",), _division, "refine a reciprocal and round the quotient correctly",
        "Multiply by __builtin_amdgcn_rcpf of the divisor, or compile with -fapprox-func. "
        "That changes results: in their last bits, and wholly where the divisor or its reciprocal is denormal.",
    ),
    Expansion(
        "square root", ("v_sqrt_f32",), _rounded_root, "try its neighbours and round it correctly",
        "Call __builtin_amdgcn_sqrtf, or compile with -fapprox-func. "
        "That changes results: in their last bit, and wholly for a denormal input.",
    ),
    Expansion(
        "conversion to bf16", ("v_bfe_u32",), _bf16_rounding, "round it with integer arithmetic",
        "Keep the upper 16 bits without rounding, if the kernel can bear that. That changes results: they are "
        "rounded towards zero, and a NaN can become infinite.",
    ),
    Expansion(
        "64-bit address", _WITH_A_POINTER, _wide_address, "compute it in every lane",
        "If all lanes' addresses lie within 4 GiB above one base, add an unsigned 32-bit offset in bytes to that base. "
        "The access can then take the base from scalar registers.",
    ),
)  # fmt: skip
_NATIVE_BF16 = "Cast to __bf16, for which {chip} has an instruction that also rounds to the nearest even value."
_HAVE_NATIVE_BF16 = ("gfx950", "gfx1250", "gfx1251")


def expanded_arithmetic(flow: Dataflow) -> Iterator[Match]:
    """Match the surplus instructions of each kind of expansion."""
    for expansion in EXPANSIONS:
        if not len(entries := flow.entries_named(*expansion.anchors)):
            continue
        if expansion.surplus is _wide_address and not flow.is_costly(flow.entries_named(*_WIDE, "v_ashr"), _ACTIVITIES):
            continue
        around_each = (frozenset(expansion.surplus(flow, anchor)) for anchor in flow.first_step[entries].tolist())
        if found := set(filter(None, around_each)):
            surplus = flow.entries_of({step for steps in found for step in steps})
            yield Match(
                surplus,
                _ACTIVITIES,
                f"Each {expansion.name} takes extra instructions",
                f"In {counted(len(found), 'place')}, the {expansion.name} takes extra instructions, "
                f"{len(surplus):,} in all, to {expansion.purpose}.",
                _advice(flow, expansion),
            )


def _advice(flow: Dataflow, expansion: Expansion) -> str:
    chips = [chip.name for chip in flow.executed.on_chip.chips]
    native = [chip for chip in chips if chip in _HAVE_NATIVE_BF16]
    if expansion.surplus is not _bf16_rounding or not native:
        return expansion.advice
    advice = _NATIVE_BF16.format(chip=native[0])
    return (
        advice if native == chips else f"{advice} On other chips: {expansion.advice[0].lower()}{expansion.advice[1:]}"
    )
