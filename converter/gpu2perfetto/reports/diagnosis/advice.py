"""Gives the advice that depends on the chip, the launch or the memory roof. Its conditions are here, and only here.

A function gives a remedy, as a phrase in the imperative, or None where the capture does not show that it can help.
"""

from collections.abc import Mapping, Sequence

from gpu2perfetto.analysis.occupancy import LDS, SGPRS, VGPRS, WAVE_SLOTS, lds_for_another_workgroup
from gpu2perfetto.common.text import counted, listed
from gpu2perfetto.model.operations import has_wider_form
from gpu2perfetto.reports.diagnosis.evidence import CauseCycles, Evidence, WeightedCode, limiting_resource
from gpu2perfetto.reports.wording import percent

WIDEST_ACCESS = 16  # bytes for each lane
NAMEABLE_VGPRS = 256  # and as many accumulation registers, where those are taken from the VGPRs
NOTABLE_CONFLICTS = 0.1  # of the LDS's cycles
FEWER_BYTES = "move fewer bytes, as by reusing data or with a narrower type"
EVERY_SIMD = "record once for each --att-simd-select from 0 to 3, and give report the four runs together"
NOTHING_KNOWN = "No edit is known to help here."
NO_CODE = "Without the code, no edit can be named."
AT_THE_ROOF = "No edit here is likely to help while the kernel is at the memory roof."
_HELP_AT_THE_ROOF = ("spill", "markers")  # kinds of cause whose remedies cut traffic, or are about the measurement


def advice_for(cycles: CauseCycles, kind: str, bound: str, remedies: Sequence[str | None]) -> tuple[str | None, str]:
    """Join a cause's remedies into its advice. If none is left, the second result is the sentence that says why."""
    rates, why_not = cycles.evidence.rates, NOTHING_KNOWN if cycles.mostly(cycles.executed.has_text) else NO_CODE
    if rates and rates.memory_roof == "at" and kind not in _HELP_AT_THE_ROOF:
        remedies, why_not = [FEWER_BYTES] if bound == "memory" else [], AT_THE_ROOF
    text = "; or ".join(dict.fromkeys(filter(None, remedies))).removesuffix(".")
    return (f"{text[0].upper()}{text[1:]}.", "") if text else (None, why_not)


def fewer_bytes(evidence: Evidence) -> str | None:
    """Advise less traffic, unless the kernel is far below the roof, or too short to have filled memory's queues."""
    below = evidence.rates and evidence.rates.memory_roof == "below"
    return None if below or (evidence.launch and "short" in evidence.launch.kinds) else FEWER_BYTES


def longer_waves(evidence: Evidence) -> str | None:
    """Advise longer waves against a cost that each wave pays once. That helps only if waves follow one another."""
    if evidence.launch and evidence.launch.waves_waited:
        return "give each wave more work, so that this is paid less often"
    return None


def more_waves(evidence: Evidence) -> str | None:
    """Advise how to get more waves onto a SIMD. Making room for them helps only if some wave waited to launch."""
    launch, model, peak = evidence.launch, evidence.occupancy, evidence.residency.peak
    if launch is None or not evidence.has_few_waves:
        return None
    limit = limiting_resource(model, evidence.residency)
    if not launch.waves_waited:
        has_room = "few_workgroups" in launch.kinds or (limit and peak < model.limits[limit])
        return "split the work among more workgroups, for which there is room" if has_room else None
    if limit is None or peak != model.limits[limit] or peak == model.limits[WAVE_SLOTS]:
        return None
    if limit == VGPRS and evidence.executed.scratch.any():  # fewer registers would spill more
        return None
    needs = [_less_of(evidence, resource) for resource, waves in model.limits.items() if waves == peak]
    return f"{listed(needs)}, so that more waves fit{if_others_allow(model.resources, model.limits, peak)}"


def if_others_allow(resources: Mapping[str, int], limits: Mapping[str, int], peak: int) -> str:
    """Name the unknown limits that could still keep another wave out, as a clause with a space in front.

    Waves come by the workgroup. Where a SIMD holds several, they may all be of one, and room for one more is no use.
    """
    unknown = [] if LDS in limits or resources.get("lds_bytes") == 0 else ["LDS"]
    if peak > 1 and "workgroup_size" not in resources:
        unknown.append("the workgroup's size")
    return f" if {listed(unknown)} {'allow' if len(unknown) > 1 else 'allows'}" if unknown else ""


def more_registers(evidence: Evidence) -> str | None:
    """Advise a higher limit against spills, unless a wave has all the VGPRs that its instructions can name."""
    most = 2 * NAMEABLE_VGPRS if evidence.executed.chip.unified_registers else NAMEABLE_VGPRS
    if evidence.occupancy.resources.get("vgprs", 0) >= most:
        return None
    return "allow each wave more registers, through the launch bounds or a smaller workgroup"


def _less_of(evidence: Evidence, resource: str) -> str:
    model, registers = evidence.occupancy, evidence.registers
    if resource == LDS:
        fitting = lds_for_another_workgroup(evidence.executed.chip, model.resources["lds_bytes"])
        return f"cut a workgroup's LDS from {model.resources['lds_bytes']:,} bytes to {fitting:,}"
    if resource not in (VGPRS, SGPRS):
        return "use smaller workgroups"
    amount = f"{'about ' if resource.lower() in model.estimated else ''}{model.resources[resource.lower()]}"
    if resource == VGPRS and registers and registers.to_free:
        return f"free {counted(registers.to_free, 'VGPR')} of {amount} (most are live at {registers.pc:#x})"
    return f"use fewer {resource} (now {amount})"


def results_can_be_late(evidence: Evidence) -> bool:
    """Whether arithmetic can stall for a result. Before gfx10, one is ready when the next instruction can issue."""
    return evidence.executed.capture.generation > 9


def independent_work(evidence: Evidence) -> str | None:
    """Advise against stalls for a result."""
    return "interleave independent computations" if evidence.has_few_waves and results_can_be_late(evidence) else None


def wider_accesses(accesses: WeightedCode) -> str | None:
    """Advise wider loads or stores, if narrow ones have most of the cycles."""
    code, rows = accesses.executed.code, accesses.executed.code_row
    width = code.bytes_per_lane[rows]
    narrow = (width > 0) & (width < WIDEST_ACCESS // 2)
    if not accesses.mostly(narrow):
        return None
    narrow &= code.each(code.bytes_per_lane > 0, has_wider_form, False, bool)[rows]
    if not accesses.mostly(narrow):
        return None
    usual = counted(int(width[accesses.typical(width)]), "byte")
    return f"use wider accesses where a lane's data is contiguous, since these move {usual} a lane and could move 16"


def busy_lds(evidence: Evidence) -> tuple[str, str]:
    """Say why the LDS is busy, and what to do. Only a counter tells bank conflicts from traffic."""
    capture = evidence.executed.capture
    share = capture.measured.lds_conflict_share if capture.measured else None
    if share is None:
        counter = "SQ_LDS_BANK_CONFLICT" if capture.generation == 9 else "SQC_LDS_BANK_CONFLICT"
        return (
            "The LDS is busy, from bank conflicts or from sheer traffic; the trace does not say which.",
            f"measure {counter} in a --pmc run (record --counters does), and pad or swizzle the layout if it is high",
        )
    measured = f"The LDS is busy, and counters measured that {percent(share)} of its cycles go to bank conflicts."
    if share >= NOTABLE_CONFLICTS:
        return measured, "pad or swizzle the layout"
    return measured, "move fewer bytes through LDS, as by reusing values in registers"


def trace_the_late_wave(evidence: Evidence) -> str:
    """Advise how to trace a whole workgroup. From gfx10, a run traces only one SIMD."""
    if evidence.executed.capture.generation > 9:
        return EVERY_SIMD
    return "trace all four SIMDs (--att-simd-select 0xF), and do not filter any out"
