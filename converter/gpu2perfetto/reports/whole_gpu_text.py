"""The sentences on the launch, on time and rates, and on the floor."""

import math
from collections.abc import Iterator
from dataclasses import replace

from gpu2perfetto.analysis.launch import NOTABLE_LOSS
from gpu2perfetto.analysis.rates import MemoryTraffic
from gpu2perfetto.common.text import counted
from gpu2perfetto.model.chips import KIB, Product
from gpu2perfetto.model.se_analysis import Pipe
from gpu2perfetto.model.whole_gpu import (
    AT_ROOF,
    BELOW_ROOF,
    FEW_WORKGROUPS,
    LEAVE_AT_ONCE,
    PARTIAL_ROUND,
    SHORT,
    UNEQUAL,
    Launch,
    Rates,
)
from gpu2perfetto.reports.wording import percent

LEAST_PART = 0.02  # of the CUs' time
LARGE_CLOCK_CHANGE = 1.25  # the highest clock over the lowest


def three_digits(value: float) -> str:
    """Write a positive number with three digits, or with all those before its point. A fraction has at least two."""
    if 0 < value < 0.0995:
        return f"{value:.{1 - math.floor(math.log10(value))}f}"
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.1f}" if value >= 9.995 else f"{value:.2f}"


def flops_per_second(rate: float) -> str:
    return f"{three_digits(rate / 1e12)} TFLOP/s" if rate >= 1e12 else f"{three_digits(rate / 1e9)} GFLOP/s"


def bytes_per_second(rate: float) -> str:
    return f"{three_digits(rate / 1e12)} TB/s" if rate >= 1e12 else f"{three_digits(rate / 1e9)} GB/s"


def busy_share(launch: Launch) -> str:
    return percent(launch.busy) if launch.counted else f"at most {launch.busy:.0%}"


def has_loss(launch: Launch) -> bool:
    return 1 - launch.busy >= NOTABLE_LOSS


def launch_figures(launch: Launch) -> str:
    """Say a launch's figures, whether it has a loss or not."""
    cus = f"{launch.cus_used:,} of {launch.cus:,} CUs" if launch.counted else counted(launch.cus_used, "CU")
    waited = "some waited" if launch.waves_waited else "none waited"
    time = f"{busy_share(launch)} busy{_other_time(launch)}"
    more = "" if launch.counted else " The SEs may have more CUs."
    return f"Waves ran on {cus} in the traced SEs, and {waited} to launch. CU time: {time}.{more}"


def with_launch_text(launch: Launch, cycles: int, workgroups: int | None, gpu_cus: int | None) -> Launch:
    """Give a launch its text and advice, where there is something to say."""
    losses, kinds = list(_losses(launch, workgroups, gpu_cus)), launch.kinds
    sentences = [sentence for sentence, _ in losses]
    advice = [advice for _, advice in losses]
    if not losses and has_loss(launch):
        sentences.append(f"The launch leaves CUs idle: their time is {busy_share(launch)} busy{_other_time(launch)}.")
    if LEAVE_AT_ONCE in kinds:
        sentences.append("Half the traced waves or more leave at once, so the work may be in SEs that were not traced.")
    elif SHORT in kinds:
        sentences.append(
            f"The dispatch is short, {cycles:,} cycles: a launch adds a few microseconds that the trace does not show."
        )
        advice.append("If it is launched often, fuse it with its neighbours.")
    return replace(launch, text=" ".join(sentences) or None, advice=" ".join(advice) or None)


def _losses(launch: Launch, workgroups: int | None, gpu_cus: int | None) -> Iterator[tuple[str, str]]:
    """Yield a sentence and its advice for each kind of loss. Only the first sentence has the busy share."""
    busy = f", so the CUs are busy for {busy_share(launch)} of the time"
    if FEW_WORKGROUPS in launch.kinds:
        grid = f" ({workgroups:,} for {gpu_cus:,} CUs)" if workgroups and gpu_cus else ""
        cus = f"{'' if launch.counted else 'at least '}{launch.cus:,} CUs in the traced SEs"
        yield (
            f"The launch has too few workgroups{grid}: they reach {launch.cus_used:,} of {cus}{busy}.",
            "Split the work into more workgroups, by smaller tiles or by splitting a reduction (split-K). No wave "
            "waited to launch, so more room on a CU cannot help.",
        )
        busy = ""
    early = f"{percent(launch.early)} of their time comes after their last wave"
    if PARTIAL_ROUND in launch.kinds:
        multiple = f"the {gpu_cus:,} CUs" if gpu_cus else "the CUs"
        yield (
            f"The last round of workgroups is not full{busy}: some CUs run more workgroups than others, and {early}.",
            f"Choose a tile size that makes the workgroups a multiple of {multiple}, or share out the last round "
            "(stream-K). The gain can be less than the loss, since a round that is not full can run faster.",
        )
    if UNEQUAL in launch.kinds:
        yield (
            f"The workgroups take unequal time{busy}: some CUs finish long before others, and {early}.",
            "Even out the workgroups' work, or split the longest."
            + (" Launching the longest first also helps." if launch.waves_waited else ""),
        )


def _other_time(launch: Launch) -> str:
    parts = {
        "unused": launch.unused,
        "before the first wave": launch.late,
        "after the last wave": launch.early,
        "between waves": 1 - launch.busy - launch.unused - launch.late - launch.early,
    }
    return "".join(f", {percent(share)} {what}" for what, share in parts.items() if share >= LEAST_PART)


def time_sentence(
    microseconds: float | None, mean_mhz: float, lowest_mhz: float, highest_mhz: float, in_range: bool
) -> str:
    """Say the waves' time. It is None if some are lost, and `in_range` if it is only their part within --range."""
    is_steady = highest_mhz < LARGE_CLOCK_CHANGE * lowest_mhz
    clock = f"{mean_mhz:,.0f} MHz" if is_steady else f"{mean_mhz:,.0f} MHz on average"
    subject = "The range covers" if in_range else "The waves take"
    said = f"{subject} {three_digits(microseconds)} µs at {clock}" if microseconds else f"The shader clock is {clock}"
    if is_steady:
        return f"{said}, without the launch's overhead." if microseconds and not in_range else f"{said}."
    return (
        f"{said}. The clock changes {highest_mhz / lowest_mhz:.1f}-fold meanwhile, between {lowest_mhz:,.0f} and "
        f"{highest_mhz:,.0f} MHz, so cycles do not measure time here."
    )


def rate_sentences(rates: Rates, launch: Launch, gpu_cus: int | None, has_clock: bool) -> Iterator[str]:
    peak = f"{'' if launch.counted else 'at most '}{percent(rates.matrix_peak_share or 0)} of the peak"
    parts = []
    if rates.matrix_flops_per_second:
        parts.append(f"executes {flops_per_second(rates.matrix_flops_per_second)} of matrix work, {peak} at this clock")
    elif rates.matrix_peak_share:
        yield f"Its executed matrix work is {peak}."
    if rates.bytes_per_second:
        parts.append(f"requests {bytes_per_second(rates.bytes_per_second)}")
    if parts and gpu_cus:
        yield f"Scaled to {counted(gpu_cus, 'CU')}, it {', and '.join(parts)}."
    elif not has_clock:
        yield "The capture has no clock samples, so it gives no time, and nothing per second."
    elif not gpu_cus:
        yield "Rates need the GPU's size: keep rocprofv3's agent file, or name the product, as in --gpu MI300X."


def in_flight_sentences(rates: Rates | None) -> Iterator[str]:
    if rates and rates.bytes_in_flight and rates.bytes_in_flight >= KIB / 10:
        yield f"A busy CU has at most {three_digits(rates.bytes_in_flight / KIB)} KiB of loads in flight, on average."


def half_rate_sentences(hits: dict[str, int]) -> Iterator[str]:
    if hits:
        yield (
            f"The peak is that of the matrix instructions that it uses: {max(hits, key=hits.__getitem__)} has half the "
            "rate of this chip's newer ones, which take a longer K."
        )


def roof_sentence(traffic: MemoryTraffic, product: Product) -> str:
    bandwidth = f"the {(product.bytes_per_second or 0) / 1e12:g} TB/s of the {product.name}"
    what = "measured traffic is" if traffic.measured else "requests are"
    share = f"its {what} {traffic.share:.0%} of {bandwidth}"
    if traffic.roof == AT_ROOF:
        fits = traffic.moved < product.last_cache_bytes
        cached = f" Its {three_digits(traffic.moved / 1e6)} MB may stay in the last cache, though." if fits else ""
        return (
            f"The kernel is {'' if traffic.measured else 'probably '}at the memory roof: {share}. Little is left to "
            f"gain but by moving fewer bytes, and less arithmetic may gain nothing.{cached}"
        )
    if traffic.roof == BELOW_ROOF:
        return f"It is below the memory roof{'' if traffic.measured else ', unless accesses are scattered'}: {share}."
    return f"Caches serve much of it: {share}."


def floor_sentence(unit: Pipe, share: float) -> str:
    """Say what reordering can gain. Two waves can issue vector arithmetic together, so the VALU's floor is not firm."""
    busy, rest = percent(share), percent(1 - share)
    subject, gain = {
        Pipe.MATRIX: (f"The matrix unit is modelled as busy for {busy}", f"at most {rest}"),
        Pipe.LDS: (f"With all lanes active, LDS moves data for {busy}", f"at most {rest}"),
        Pipe.VALU: (f"The VALU issues for {busy}", f"about {rest} at most"),
    }[unit]
    saving = f"can save {gain}" if share < 1 else "saves next to nothing"
    return f"{subject} of the time that the CU has waves, so reordering these instructions {saving}."
