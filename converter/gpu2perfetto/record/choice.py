"""Chooses the kernel and the launch to trace, from the kernel traces of a survey run."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median_low

from gpu2perfetto.common.errors import Gpu2PerfettoError, nothing_matches
from gpu2perfetto.common.text import counted, shortened
from gpu2perfetto.model.dispatches import Dispatch, Gpu, KernelTrace

LONGEST_NAME = 100
_LIBRARY = re.compile(r"\b(?:at|rocprim|hipcub)::|\b(?:rocblas|nccl|rccl)|__amd_rocclr|Cijk_")
_TYPICAL = 0.25  # a typical launch's time is within this share of the median


@dataclass(frozen=True, eq=False)
class SurveyedLaunch:
    """A dispatch, numbered as rocprofv3's filters do: from 1, for each kernel id of each process.

    `count` is the number of launches with its kernel id. An autotuner's variants have one name and an id each, and
    `variant` numbers those of one GPU from 0. `gpu_index` is None where the machine has only one GPU.
    """

    dispatch: Dispatch
    run: str
    number: int
    count: int
    variant: int
    gpu: Gpu | None
    gpu_index: int | None

    @property
    def kernel(self) -> str:
        return self.dispatch.kernel

    @property
    def ns(self) -> int:
        return self.dispatch.end_ns - self.dispatch.start_ns

    @property
    def sizes(self) -> tuple[int | None, int | None]:
        return self.dispatch.resources.get("grid_size"), self.dispatch.resources.get("workgroup_size")


@dataclass(frozen=True)
class ChosenLaunch:
    """The launch to trace, with the reasons. `has_variants` says that other kernels have its name."""

    launch: SurveyedLaunch
    why_kernel: str
    why_launch: str
    has_variants: bool

    @property
    def text(self) -> str:
        launch = self.launch
        return (
            f"The kernel is {shortened(launch.kernel, LONGEST_NAME)}. {self.why_kernel} The launch is number "
            f"{launch.number:,} of {launch.count:,} ({launch.ns / 1000:,.1f} µs), {self.why_launch}."
        )


def launches_of(traces: Iterable[KernelTrace]) -> list[SurveyedLaunch]:
    launches = []
    for trace in traces:
        by_name: dict[tuple[int, str], dict[int | None, list[Dispatch]]] = defaultdict(lambda: defaultdict(list))
        for dispatch in sorted(trace.dispatches, key=lambda dispatch: dispatch.id):
            by_name[dispatch.node, dispatch.kernel][dispatch.kernel_id].append(dispatch)
        for (node, _), variants in by_name.items():
            index = sorted(trace.gpus).index(node) if node in trace.gpus and len(trace.gpus) > 1 else None
            launches += [
                SurveyedLaunch(dispatch, trace.run, number, len(dispatches), variant, trace.gpus.get(node), index)
                for variant, dispatches in enumerate(variants.values())
                for number, dispatch in enumerate(dispatches, 1)
            ]
    return launches


def choose(launches: Sequence[SurveyedLaunch], kernel: re.Pattern[str] | None, number: int | None) -> ChosenLaunch:
    """The costliest kernel of the user's own, and a typical warm launch of it, unless the arguments say otherwise."""
    times: Counter[str] = Counter()
    for launch in launches:
        times[launch.kernel] += launch.ns
    names = [name for name in times if not kernel or name == kernel.pattern or kernel.search(name)]
    if kernel and not names:
        raise nothing_matches("kernel", kernel.pattern, times)
    own = [name for name in names if not is_from_library(name)]
    name = max(own or names, key=times.__getitem__)
    why = f"It takes {times[name] / (times.total() or 1):.0%} of the GPU's time"
    if len(names) > 1:
        rivals = "matching kernel" if kernel else "kernel"
        why += f", the most of any {rivals}" + (" outside frameworks and libraries" if own and own != names else "")
    if not own and not kernel:
        why += "; only kernels of frameworks and libraries ran"
    return choose_launch([launch for launch in launches if launch.kernel == name], number, f"{why}.")


def choose_launch(namesakes: Sequence[SurveyedLaunch], number: int | None, why: str) -> ChosenLaunch:
    """One of a kernel's launches. `why` is the reason for the kernel.

    It is from the variant and sizes that take most time, and from the middle of those: the first launches are cold,
    and a benchmark that runs for a set time may not reach the last ones again.
    """
    if number:
        wanted = [launch for launch in namesakes if launch.number == number]
    else:
        wanted = [launch for launch in namesakes if launch.number > 1] or list(namesakes)
    if not wanted:
        most, name = max(launch.count for launch in namesakes), shortened(namesakes[0].kernel, LONGEST_NAME)
        raise Gpu2PerfettoError(f"--launch {number} is too late: {name} has {counted(most, 'launch', 'launches')}")
    groups: dict[object, list[SurveyedLaunch]] = defaultdict(list)
    for launch in wanted:
        groups[launch.run, launch.dispatch.node, launch.variant, launch.sizes].append(launch)
    group = max(groups.values(), key=lambda alike: sum(launch.ns for launch in alike))
    usual = median_low(launch.ns for launch in group)
    typical = [launch for launch in group if abs(launch.ns - usual) <= _TYPICAL * usual]
    launch = typical[len(typical) // 2]
    if number:
        which = "as --launch asks"
    elif launch.number > 1:
        which = "a typical warm one"
    else:
        which = "which is cold, but there is no other"
    return ChosenLaunch(launch, why, which, has_variants=any(other.variant for other in namesakes))


def is_from_library(kernel: str) -> bool:
    """Whether a kernel is a framework's or a library's. Only its own name tells: a user's may take an `at::Half`."""
    function = re.split(r"[<(]", kernel.replace("(anonymous namespace)::", ""), maxsplit=1)[0]
    return _LIBRARY.search(function) is not None


def pattern_of(name: str) -> str:
    """The regular expression for this name alone. It escapes only what every release of rocprofv3 understands."""
    return "^" + re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", name) + "$"
