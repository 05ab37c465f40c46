"""How a dispatch used the CUs of the traced SEs. docs/whole-gpu.md has the definitions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gpu2perfetto.analysis.profile_sums import Lifetimes
from gpu2perfetto.analysis.residency import held_waves
from gpu2perfetto.model.chips import SOLD_IN_ONE_SIZE, Chip, Product, product_named
from gpu2perfetto.model.dispatches import Gpu
from gpu2perfetto.model.se_trace import CUS, SIMDS
from gpu2perfetto.model.table import Ints, run_lengths, run_starts
from gpu2perfetto.model.whole_gpu import FEW_WORKGROUPS, LEAVE_AT_ONCE, PARTIAL_ROUND, SHORT, UNEQUAL, Launch

NOTABLE_LOSS = 0.1  # of the CUs' time
SHORT_CYCLES = 20_000
SMALLEST_SE = 5  # CUs. gfx942 is also sold with SEs of this size, so only a larger one shows which it is.


class CuTimes:
    """When the CUs held waves. `cu`, `first`, `last`, `waves` and `busy` have a value for each CU that got any.

    `cu` tells SEs apart too. `begin` and `end` are those of all the periods in which a CU held a wave.
    """

    def __init__(self, waves: Lifetimes) -> None:
        cu, time, held = held_waves(waves.simd // SIMDS, waves.begin, waves.end)
        starts = run_starts(cu)
        changes = run_lengths(starts, len(cu))
        self.cu, self.first, self.last, self.waves = cu[starts], time[starts], time[starts + changes - 1], changes // 2
        periods = (held > 0).nonzero()[0]
        self.begin, self.end = time[periods], time[periods + 1]
        self.busy = np.bincount(self.cu.searchsorted(cu[periods]), self.end - self.begin, len(starts))
        self.first_cycle, self.last_cycle = int(self.first.min()), int(self.last.max())

    @property
    def cycles(self) -> int:
        return self.last_cycle - self.first_cycle


@dataclass(frozen=True)
class GpuSize:
    """The whole GPU, as far as it is known. `cus` counts a WGP as two, and `cus_per_se` as one, as a trace does.

    `product` is None unless the program had all of a known product, and so all of its memory's bandwidth.
    """

    cus: int | None
    cus_per_se: int | None
    product: Product | None


def gpu_size(gpu: Gpu, chips: Sequence[Chip], seen: int) -> GpuSize:
    """Size a GPU by its files, else by its product, else by its possible `chips` and the most CUs `seen` in an SE."""
    product = product_named(gpu.product)
    if not product or product.chip != gpu.name:
        product = SOLD_IN_ONE_SIZE.get(chips[0].name) if len(chips) == 1 else None
    if product and gpu.cus not in (None, product.cus):
        product = None
    cus, ses = (product.cus, gpu.ses or product.ses) if product else (gpu.cus, gpu.ses)
    if cus and ses and chips:
        return GpuSize(cus, cus // ses // chips[0].cus_per_wgp, product)
    # A chip that is sold in one size is ruled out by a larger SE.
    possible = [chip for chip in chips if chip.name not in SOLD_IN_ONE_SIZE or seen <= chip.cus_per_se]
    counts = {chip.cus_per_se for chip in possible}
    return GpuSize(cus, (counts.pop() or None) if len(counts) == 1 and seen > SMALLEST_SE else None, product)


def most_cus_seen(times: CuTimes) -> int:
    return int(np.bincount(times.cu // CUS).max())


def launch_of(waves: Lifetimes, times: CuTimes, ses: int, size: GpuSize, chip: Chip, leave_at_once: bool) -> Launch:
    """Work out the figures of a launch, with no text yet. `ses` counts the traced SEs, with those that got no wave."""
    starts = run_starts(times.cu // CUS)
    seen = run_lengths(starts, len(times.cu))
    of_an_se = size.cus_per_se or int(seen.max())
    cus = int(np.maximum(seen, of_an_se).sum()) + of_an_se * max(ses - len(seen), 0)
    whole, after_last = cus * times.cycles, times.last_cycle - times.last
    unused, early = 1 - len(times.cu) / cus, float(after_last.sum(dtype=float)) / whole
    late = float((times.first - times.first_cycle).sum(dtype=float)) / whole
    # A CU with its SE's most waves ran the last round, if that was not full.
    in_last_round = times.waves == np.maximum.reduceat(times.waves, starts).repeat(seen)
    has_rounds, waited = after_last[in_last_round].mean() < after_last.mean() / 2, _any_waited(waves)
    kinds = _kinds(unused, 0.0 if leave_at_once else early, waited, has_rounds, times.cycles < SHORT_CYCLES)
    return Launch(
        cus=cus * chip.cus_per_wgp,
        cus_used=len(times.cu) * chip.cus_per_wgp,
        busy=float(times.busy.sum()) / whole,
        unused=unused,
        early=early,
        late=late,
        waves_waited=waited,
        kinds=(LEAVE_AT_ONCE, *kinds) if leave_at_once else tuple(kinds),
        text=None,
        advice=None,
        counted=bool(size.cus_per_se),
    )


def _any_waited(waves: Lifetimes) -> bool:
    """Whether a wave began after another of its SE had ended. The waves come SE after SE."""
    starts: Ints = run_starts(waves.simd // (CUS * SIMDS))
    return bool((np.maximum.reduceat(waves.begin, starts) > np.minimum.reduceat(waves.end, starts)).any())


def _kinds(unused: float, early: float, waited: bool, has_rounds: bool, is_short: bool) -> Iterator[str]:
    if unused >= NOTABLE_LOSS and not waited:
        yield FEW_WORKGROUPS
    if early >= NOTABLE_LOSS and has_rounds:
        yield PARTIAL_ROUND
    elif early >= NOTABLE_LOSS and not is_short:
        yield UNEQUAL
    if is_short:
        yield SHORT
