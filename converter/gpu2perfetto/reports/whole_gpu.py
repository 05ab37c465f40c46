"""The answers about the whole GPU: whether it is full, how fast it worked, and how much scheduling can still gain."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from gpu2perfetto.analysis import rates
from gpu2perfetto.analysis.gpu_traffic import step_bits_of
from gpu2perfetto.analysis.launch import NOTABLE_LOSS, CuTimes, gpu_size, launch_of, most_cus_seen
from gpu2perfetto.analysis.profile_sums import Lifetimes, Paths
from gpu2perfetto.analysis.rates import real_time_of
from gpu2perfetto.analysis.se_result import LoadedCapture
from gpu2perfetto.common.options import Options
from gpu2perfetto.model.capture import UNKNOWN_KERNEL, Capture
from gpu2perfetto.model.operations import Operation
from gpu2perfetto.model.problem_kinds import SUBJECTS
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.profile import BoundShare, Rows, Verdict, WaveGroup
from gpu2perfetto.model.reasons import NO_WORK
from gpu2perfetto.model.se_analysis import Pipe
from gpu2perfetto.model.se_trace import SIMDS
from gpu2perfetto.model.table import Ints, distinct, is_among
from gpu2perfetto.model.whole_gpu import AT_ROOF, LEAVE_AT_ONCE, SHORT, Launch, Rates, Series, Traffic, Work
from gpu2perfetto.reports import whole_gpu_text as text
from gpu2perfetto.reports.diagnosis.executed import ExecutedCode

MOST_WITHOUT_TEXT = 0.01  # of the executed instructions
LEAST_FLOOR = 0.7
LDS_BANK_BYTES = 4
# Problems of these kinds may be partial, but leave every wave and its times as they were.
_WAVES_UNHARMED = {kind.name for subject in ("Code", "Markers", "Kernel traces") for kind in SUBJECTS[subject]}
_SHARES_THE_GPU = ("dispatches_overlap", "stage_unknown")
_UNKNOWN_WIDTH = ("image_", "tensor_")


class WholeGpu:
    """A capture's figures for the whole GPU, of which each is None where the capture does not support it.

    `speed` has the sentences on time and rates, and `floor` the one on what reordering can gain.
    """

    def __init__(
        self,
        loaded: LoadedCapture,
        executed: ExecutedCode,
        waves: Lifetimes,
        traced: Paths,
        groups: Rows[WaveGroup],
        lanes: int,
        problems: Sequence[LocatedProblem],
        options: Options,
    ) -> None:
        self.launch: Launch | None = None
        self.work: Work | None = None
        self.rates: Rates | None = None
        self.microseconds: float | None = None
        self.clock_mhz: float | None = None
        self.floor: str | None = None
        self.speed: Rows[str] = ()
        self.series: list[Series] = []
        self.has_all_waves = not any(problem.partial and problem.kind not in _WAVES_UNHARMED for problem in problems)
        self._loaded, self._executed, self._lanes = loaded, executed, lanes
        self._memory: rates.MemoryTraffic | None = None
        if not len(waves) or not (cu_times := CuTimes(waves)).cycles:
            return
        self._cu_times, self._chip = cu_times, executed.on_chip.chip
        self._size = gpu_size(loaded.capture.gpu, executed.on_chip.chips, most_cus_seen(cu_times))
        self._time = real_time_of(loaded.alignment, cu_times.first_cycle, cu_times.last_cycle)
        self._traced_simds = distinct(traced.simd)
        leave_at_once = 2 * sum(group.waves for group in groups if group.left_early) >= max(len(traced), 1)
        if self.has_all_waves and not options.cu and not options.simd:
            self.series.append(rates.busy_cus(cu_times.begin, cu_times.end, self._chip.cus_per_wgp))
            if not options.range and _is_one_launch(loaded.capture, problems):
                ses = sum(summary.se in options.se for summary in loaded.capture.summaries)
                launch = launch_of(waves, cu_times, ses, self._size, self._chip, leave_at_once)
                self.launch = text.with_launch_text(
                    launch, cu_times.cycles, _workgroups(loaded.capture), self._size.cus
                )
        if self._time:
            self.clock_mhz = self._time.clock_mhz
            self.microseconds = self._time.microseconds if self.has_all_waves else None
            self.series.append(rates.clock(self._time))
        traced_cycles = float((traced.end - traced.begin).sum(dtype=float))
        if self.has_all_waves and not options.range and not leave_at_once and traced_cycles > 0 and self._has_text():
            self._add_work(waves, traced_cycles)
        if not leave_at_once and not self.is_at_roof:
            self.floor = self._floor()
        self.speed = tuple(self._speed(bool(options.range)))

    @property
    def is_at_roof(self) -> bool:
        return self.rates is not None and self.rates.memory_roof == AT_ROOF

    def first_findings(self, verdict: Verdict, bounds: Rows[BoundShare]) -> list[str]:
        """Order the verdict and the sentences on the whole GPU, so that the first is of the largest loss.

        A bound loses its cycles only while a CU is busy. At the memory roof, a better schedule would gain little.
        """
        said = [self.launch.text] if self.launch and self.launch.text else []
        if self.launch and verdict.bound != NO_WORK and (loss := 1 - self.launch.busy) >= NOTABLE_LOSS:
            largest = self._executed.share(max((bound.lost for bound in bounds), default=0))
            if loss >= largest * self.launch.busy and not self.is_at_roof:
                return [*said, *self.speed, verdict.text]
        return [*self.speed, *said, verdict.text] if self.is_at_roof else [verdict.text, *said, *self.speed]

    def _has_text(self) -> bool:
        hits = self._executed.hits
        return bool(hits[~self._executed.has_text].sum() <= MOST_WITHOUT_TEXT * hits.sum())

    def _hits_of(self, operation: Operation) -> dict[str, int]:
        """Count the executed instructions of one kind, by mnemonic."""
        executed, mnemonics = self._executed, self._executed.code.mnemonics
        chosen = executed.operation == operation.value
        hits = np.bincount(mnemonics.of_row[executed.code_row[chosen]], executed.hits[chosen])
        return {mnemonics.values[number]: int(hits[number]) for number in hits.nonzero()[0].tolist()}

    def _add_work(self, waves: Lifetimes, traced_cycles: float) -> None:
        """Scale the traced waves' work by lifetimes, which errs least on kernels of known work."""
        lifetimes, traffic = waves.end - waves.begin, self._executed.sums.traffic.astype(np.float64)
        scale = float(lifetimes.sum(dtype=float)) / traced_cycles
        traffic[Traffic.LOADED :] *= self._lanes
        flops, loaded, stored, in_flight = traffic.sum(axis=1).tolist()
        knows_bytes = not any(name.startswith(_UNKNOWN_WIDTH) for name in self._hits_of(Operation.VMEM))
        self.work = Work(flops * scale, (loaded + stored) * scale) if knows_bytes else None
        launch = self.launch
        if not launch or SHORT in launch.kinds or LEAVE_AT_ONCE in launch.kinds:
            return
        simd_cycles = launch.cus / self._chip.cus_per_wgp * SIMDS * self._cu_times.cycles
        peak_share = min(int(self._executed.sums.busy[Pipe.MATRIX]) * scale / simd_cycles, 1.0) if flops else None
        # On RDNA, only one SIMD of a CU is traced.
        traced_cus = distinct(self._traced_simds // SIMDS)
        to_cus = float(lifetimes[is_among(waves.simd // SIMDS, traced_cus)].sum(dtype=float)) / traced_cycles
        held = in_flight * to_cus / max(self._busy_cycles(traced_cus), 1) if knows_bytes else None
        known = Rates(None, None, peak_share, held, None)
        if held:
            self._add_steps("bytes_in_flight", traffic[Traffic.IN_FLIGHT] * (to_cus / len(traced_cus)))
        if self.microseconds and (to_gpu := rates.gpu_scale(launch, self._size)):
            known = self._per_second(known, traffic * (scale * to_gpu), self.microseconds / 1e6, knows_bytes)
        self.rates = known if any(figure is not None for figure in vars(known).values()) else None

    def _per_second(self, known: Rates, traffic: Ints, seconds: float, knows_bytes: bool) -> Rates:
        """Add the rates that need a clock. `traffic` is that of the whole GPU."""
        flops, loaded, stored, _ = traffic.sum(axis=1).tolist()
        known = replace(known, matrix_flops_per_second=flops / seconds)
        if flops:
            self._add_steps("matrix_flops_per_second", traffic[Traffic.FLOPS], per_second=True)
        if not knows_bytes:
            return known
        self._add_steps("bytes_per_second", traffic[Traffic.LOADED] + traffic[Traffic.STORED], per_second=True)
        known = replace(known, bytes_per_second=(loaded + stored) / seconds)
        if not (product := self._size.product) or not product.bytes_per_second:
            return known
        most, measured = product.bytes_per_second * seconds, self._loaded.capture.measured
        self._memory = rates.memory_traffic(loaded, stored, most, flops > 0, measured)
        return replace(known, memory_roof=self._memory.roof, bandwidth_share=self._memory.share)

    def _add_steps(self, name: str, amounts: Ints, per_second: bool = False) -> None:
        """Add a series of each step's amount, divided by its cycles or its seconds."""
        last = self._cu_times.last_cycle
        starts = np.arange(len(amounts)) << step_bits_of(self._loaded)
        edges = np.append(starts[starts < last], last)
        times = np.interp(edges, self._time.cycle, self._time.nanoseconds) / 1e9 if per_second and self._time else edges
        lengths = np.diff(times)
        values = np.divide(amounts[: len(lengths)], lengths, out=np.zeros(len(lengths)), where=lengths > 0)
        self.series.append(Series(name, edges, np.append(values, 0)))

    def _busy_cycles(self, cus: Ints) -> float:
        """Sum the time in which these CUs held a wave."""
        return float(self._cu_times.busy.take(self._cu_times.cu.searchsorted(cus), mode="clip").sum())

    def _floor(self) -> str | None:
        """Find the unit that is busy for most of its CU's time. Only on gfx9 is all of a CU's use of LDS traced."""
        executed, busy = self._executed, self._executed.sums.busy
        simd_cycles = self._busy_cycles(self._traced_simds // SIMDS)
        shares = {Pipe.MATRIX: int(busy[Pipe.MATRIX]), Pipe.VALU: int(busy[Pipe.VALU])}
        if self._chip.generation == 9 and executed.on_chip.chips:
            lds = executed.operation == Operation.LDS.value
            moved = int(executed.code.bytes_per_lane[executed.code_row[lds]] @ executed.hits[lds]) * self._lanes
            most_banks = max(chip.lds_banks for chip in executed.on_chip.chips)
            shares[Pipe.LDS] = moved * SIMDS // (most_banks * LDS_BANK_BYTES)
        unit = max(shares, key=shares.__getitem__)
        share = min(shares[unit] / simd_cycles, 1.0) if simd_cycles else 0.0
        return text.floor_sentence(unit, share) if share >= LEAST_FLOOR else None

    def _speed(self, in_range: bool) -> Iterator[str]:
        product, measured = self._size.product, self._loaded.capture.measured
        roof = [text.roof_sentence(self._memory, product)] if self._memory and self._memory.roof and product else []
        yield from roof if self.is_at_roof else ()
        if self._time:
            yield text.time_sentence(self.microseconds, self._time.clock_mhz, *self._time.extremes_mhz(), in_range)
        if self.rates and self.launch:
            yield from text.rate_sentences(self.rates, self.launch, self._size.cus, self._time is not None)
            yield from text.half_rate_sentences(self._half_rate_hits())
        yield from () if self.is_at_roof else roof
        yield from [measured.text] if measured and measured.text else ()

    def _half_rate_hits(self) -> dict[str, int]:
        """Find the older matrix instructions, if the chip is known to have faster ones and they are most that ran."""
        if len(self._executed.on_chip.chips) != 1 or not self._chip.half_rate_matrix:
            return {}
        hits = self._hits_of(Operation.MATRIX)
        older = {name: count for name, count in hits.items() if re.match(self._chip.half_rate_matrix, name)}
        return older if sum(older.values()) >= NOTABLE_LOSS * sum(hits.values()) else {}


def _is_one_launch(capture: Capture, problems: Sequence[LocatedProblem]) -> bool:
    """Whether the waves are those of one compute dispatch, which had the GPU to itself."""
    kernels = {kernel.name for kernel in capture.kernels if kernel != UNKNOWN_KERNEL}
    is_draw = capture.form == "rgp" and capture.dispatch is None
    return len(kernels) <= 1 and not is_draw and not any(problem.kind in _SHARES_THE_GPU for problem in problems)


def _workgroups(capture: Capture) -> int | None:
    grid, workgroup = capture.resources.get("grid_size"), capture.resources.get("workgroup_size")
    return -(-grid // workgroup) if grid and workgroup else None
