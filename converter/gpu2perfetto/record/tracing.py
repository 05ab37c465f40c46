"""The settings of a thread trace, the check of what it gave, and the settings that may mend that."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from gpu2perfetto.common.errors import Gpu2PerfettoError
from gpu2perfetto.inputs.amd.run_metadata import is_launch_of
from gpu2perfetto.model.capture import Capture
from gpu2perfetto.model.chips import chip_named
from gpu2perfetto.model.dispatches import Gpu
from gpu2perfetto.model.problems import LocatedProblem
from gpu2perfetto.model.se_trace import SIMDS, SLOTS
from gpu2perfetto.pipeline import info
from gpu2perfetto.pipeline.request import Request
from gpu2perfetto.record.choice import SurveyedLaunch, launches_of
from gpu2perfetto.record.rocprofv3 import Message

_MIB = 2**20
_FIRST_BUFFER, _LARGE_BUFFER = 256 * _MIB, 1024 * _MIB
_LARGEST_SHARE_ON_GFX11 = 512 * _MIB
_MASK_BITS = 32
_FIRST_SES = 4
_LAST_CU = 15  # a higher one aborts rocprofv3


@dataclass(frozen=True)
class TraceSettings:
    """Where the hardware traces. From gfx10, `cu` is a workgroup processor, and only one `simd` can be traced."""

    gpu: Gpu
    ses: tuple[int, ...]
    cu: int
    simd: int | None
    buffer_bytes: int = _FIRST_BUFFER

    @classmethod
    def first(cls, gpu: Gpu, workgroups: int | None) -> "TraceSettings":
        """The settings for a first try. A grid that cannot fill the GPU needs every SE to reach a traced CU."""
        if chip_named(gpu.name).generation > 9:  # with SE 0 alone, gfx1100 has given a stream of zeros
            return cls(gpu, _every_se(gpu), cu=1, simd=0)
        is_small = workgroups is not None and workgroups < (gpu.cus or 0)
        # Each of these GPUs has other CUs fused off, and CU 4 has been found on all.
        cu = 4 if gpu.name in ("gfx942", "gfx950") else 1
        return cls(gpu, _every_se(gpu)[: None if is_small else _FIRST_SES], cu, simd=None)

    @property
    def flags(self) -> list[str]:
        flags = ["--att-target-cu", str(self.cu), "--att-shader-engine-mask", hex(sum(1 << se for se in self.ses))]
        flags += ["--att-buffer-size", str(self.buffer_bytes)]
        return flags if self.simd is None else [*flags, "--att-simd-select", str(self.simd)]


def _every_se(gpu: Gpu) -> tuple[int, ...]:
    return tuple(range(min(gpu.ses or _MASK_BITS, _MASK_BITS)))


@dataclass(eq=False)
class Attempt:
    """What one run with a thread trace gave.

    `launches` are from its own kernel trace. `capture` is the one of the wanted kernel, if there is any, and `traced`
    is that capture's launch. `unreadable` says why the streams, though written, gave no capture.
    """

    folder: Path
    launches: list[SurveyedLaunch] = field(default_factory=list)
    capture: Capture | None = None
    traced: SurveyedLaunch | None = None
    instructions: int = 0
    is_full: bool = False
    has_loss: bool = False
    unreadable: str | None = None

    def is_of_other_sizes(self, wanted: SurveyedLaunch) -> bool:
        return self.traced is not None and self.traced.sizes != wanted.sizes

    def faults(self, wanted: SurveyedLaunch) -> list[str]:
        """What is wrong with it, each as a clause."""
        if not self.capture:
            return [self.unreadable or _why_untraced(self.launches, wanted)]
        faults = []
        if not any(summary.waves for summary in self.capture.summaries):
            faults.append("no wave ran on the traced SEs")
        elif not self.instructions:
            faults.append("no wave ran on the traced CU, which may be fused off")
        if self.is_of_other_sizes(wanted):
            faults.append(f"launch {wanted.number} had another grid or workgroup size than in the run before")
        return faults + [problem.cause for problem in self.losses]

    @property
    def losses(self) -> list[LocatedProblem]:
        """What the capture lacks. A decoded folder need not show it, so the trace is told."""
        losses = []
        if self.is_full:
            losses.append(
                LocatedProblem("cut_short", "the trace buffer filled up, so the end of the launch is missing")
            )
        if self.has_loss:
            losses.append(LocatedProblem("packet_loss", "the hardware lost packets"))
        return losses


def _why_untraced(launches: list[SurveyedLaunch], wanted: SurveyedLaunch) -> str:
    count = max((launch.count for launch in launches if launch.kernel == wanted.kernel), default=0)
    if count < wanted.number:
        return f"launch {wanted.number} was not traced, since the kernel was launched {count:,} times in this run"
    return f"rocprofv3 wrote no thread trace of launch {wanted.number}, though it ran"


def check(folder: Path, wanted: SurveyedLaunch, messages: set[Message]) -> Attempt:
    """Read what a run left in a folder. rocprofv3's exit status proves nothing."""
    attempt = Attempt(folder, is_full=Message.BUFFER_FULL in messages, has_loss=Message.DATA_LOST in messages)
    try:
        with Request.of([folder], {}).opened() as opened:
            inputs = opened.inputs
    except Gpu2PerfettoError as error:
        return replace(attempt, unreadable=f"its output cannot be read ({error})" if any(folder.glob("*")) else None)
    attempt.launches = launches_of(inputs.kernel_traces)
    by_id = {(launch.run, launch.dispatch.id): launch for launch in attempt.launches}
    traced = {
        capture: by_id.get((capture.run, capture.host.id)) if capture.host else None
        for capture in inputs.captures
        if (capture.host.kernel == wanted.kernel if capture.host else is_launch_of(wanted.dispatch, capture))
    }
    if not traced:
        causes = (problem.message for problem in inputs.problems if problem.kind == "unusable_file")
        return replace(attempt, unreadable=next((f"a stream cannot be read ({cause})" for cause in causes), None))
    # The filter also takes that launch of every other variant, process and GPU.
    capture = max(traced, key=lambda one: (_likeness(traced[one], wanted), sum(se.waves for se in one.summaries)))
    read = info.survey(Request.of([folder], {"dispatch": capture.dispatch})).captures
    (found, *_) = (one for one in read if (one.run, one.agent) == (capture.run, capture.agent))
    attempt.has_loss |= any(problem.kind == "packet_loss" for problem in found.problems)
    return replace(attempt, capture=capture, traced=traced[capture], instructions=found.instructions)


def _likeness(launch: SurveyedLaunch | None, wanted: SurveyedLaunch) -> tuple[bool, ...]:
    if not launch:
        return ()
    return launch.sizes == wanted.sizes, launch.variant == wanted.variant, launch.gpu_index == wanted.gpu_index


def with_remedies(settings: TraceSettings, attempt: Attempt) -> TraceSettings:
    """The settings with each remedy that is known for what went wrong. They are the same if there is none."""
    generation = chip_named(settings.gpu.name).generation
    if attempt.unreadable or (attempt.capture and not attempt.instructions):
        settings = replace(settings, ses=_every_se(settings.gpu))
    if attempt.capture and not attempt.instructions:
        settings = _on_busiest_cu(settings, attempt.capture)
    elif attempt.capture and attempt.has_loss:
        waves = {summary.se: _slots_on(settings, summary.wave_slots.tolist()) for summary in attempt.capture.summaries}
        kept = max(len(settings.ses) // 4, 1 if generation == 9 else 2)
        settings = replace(settings, ses=tuple(sorted(sorted(settings.ses, key=lambda se: -waves.get(se, 0))[:kept])))
    if attempt.is_full:
        settings = replace(settings, buffer_bytes=_LARGE_BUFFER)
    if generation == 11:
        most = len(settings.ses) * _LARGEST_SHARE_ON_GFX11
        settings = replace(settings, buffer_bytes=min(settings.buffer_bytes, most))
    return settings


def _place(settings: TraceSettings, wave_slot: int) -> tuple[int, int | None]:
    """The CU and the SIMD that must be traced to see a wave slot."""
    cu, simd = divmod(wave_slot // SLOTS, SIMDS)
    return cu, None if settings.simd is None else simd


def _slots_on(settings: TraceSettings, wave_slots: list[int]) -> int:
    return sum(_place(settings, slot) == (settings.cu, settings.simd) for slot in wave_slots)


def _on_busiest_cu(settings: TraceSettings, capture: Capture) -> TraceSettings:
    """The settings for the CU on which waves used most slots. The start of a wave is recorded on every CU."""
    places = Counter(_place(settings, slot) for summary in capture.summaries for slot in summary.wave_slots.tolist())
    for (cu, simd), _ in places.most_common():
        if cu <= _LAST_CU and (cu, simd) != (settings.cu, settings.simd):  # this rules out the second shader array
            return replace(settings, cu=cu, simd=simd)
    return settings
