"""Takes the dispatches of one kernel on one side together."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from statistics import fmean, mode, stdev
from typing import NamedTuple, TypeVar

import numpy as np

from gpu2perfetto.analysis.code_matching import shapes_of
from gpu2perfetto.common.text import base_names
from gpu2perfetto.model.code import Distinct
from gpu2perfetto.model.comparison import Side
from gpu2perfetto.model.profile import Loop, Profile, Sums, T
from gpu2perfetto.model.reasons import NO_WORK, UNKNOWN
from gpu2perfetto.model.table import Ints
from gpu2perfetto.model.whole_gpu import Work
from gpu2perfetto.reports.code_tree import body_rows

Key = TypeVar("Key", bound=Hashable)

UNLIKE = 1.25  # dispatches of one side whose cycles are further apart than this are not repeats


def differ(a: float, b: float, ratio: float) -> bool:
    return max(a, b) > ratio * min(a, b)


def grouped(items: Iterable[T], key: Callable[[T], Key]) -> dict[Key, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def wave_cycles(sums: Sums) -> int:
    return sums.latency + sums.idle


def listed_cycles(profile: Profile) -> Ints:
    """Gives the wave cycles of each instruction of the listing."""
    cycles: Ints = (profile.listing.column("latency") + profile.listing.column("idle")).astype(np.int64)
    return cycles


def tidy(value: float) -> float:
    """Rounds to two decimals, and gives a whole number as an int."""
    rounded = round(value, 2)
    return int(rounded) if rounded == int(rounded) else rounded


class LoopRun(NamedTuple):
    """A loop ran in this dispatch. `detours` are the positions of that part of its body which lies out of line."""

    profile: Profile
    loop: Loop
    detours: list[int]


class Build:
    """A build is the dispatches that ran the very same code. An instruction goes by its position in `code`."""

    def __init__(self, profiles: list[Profile], texts: Sequence[str | None], lines: Sequence[str]) -> None:
        self.profiles, self.texts, self.lines = profiles, texts, lines
        self.code = profiles[0].listing

    @cached_property
    def shapes(self) -> tuple[str, ...]:
        return tuple(shapes_of(self.texts))

    @cached_property
    def loops(self) -> dict[range, list[LoopRun]]:
        """Maps each loop that went round, from its head to its last branch, to the dispatches in which it did."""
        loops = defaultdict(list)
        for profile in self.profiles:
            code_objects, pcs = (profile.listing.column(name).astype(np.int64) for name in ("code_object", "pc"))
            for loop in (loop for loop in profile.loops if loop.count > loop.entries or loop.main):
                span, *detours = (range(rows.start, rows.stop) for rows in body_rows(code_objects, pcs, loop))
                if span:
                    loops[span].append(LoopRun(profile, loop, list(chain(*detours))))
        return dict(sorted(loops.items(), key=lambda item: item[0].start))

    @cached_property
    def main_loop(self) -> range | None:
        votes = Counter(span for span, runs in self.loops.items() for run in runs if run.loop.main)
        return votes.most_common(1)[0][0] if votes else None


class Dispatches:
    """Holds one side's dispatches of one kernel, from all its ranks.

    `cycles` is their mean. `working` are those whose traced waves did work: only they can say where the cycles went.
    """

    def __init__(self, profiles: list[Profile]) -> None:
        self.kernel = profiles[0].kernel
        self.profiles = [profile for profile in profiles if profile.cycles] or profiles
        self.cycles = fmean(profile.cycles for profile in self.profiles)
        self.working = [
            profile
            for profile in self.profiles
            if profile.cycles and profile.verdict.bound not in (NO_WORK, UNKNOWN) and wave_cycles(profile.totals)
        ]

    @cached_property
    def builds(self) -> list[Build]:
        """Groups the working dispatches by their code. The build with the most dispatches comes first."""
        by_code: defaultdict[tuple[Sequence[str | None], Sequence[str]], list[Profile]] = defaultdict(list)
        for (texts, sources), profiles in grouped(self.working, _code_of).items():
            by_code[texts, tuple(Distinct.of(sources).map(lambda source: base_names(source or "")))] += profiles
        builds = [Build(profiles, texts, lines) for (texts, lines), profiles in by_code.items()]
        return sorted(builds, key=lambda build: -len(build.profiles))

    def divided(self, shares: Callable[[Profile], Iterable[tuple[Key, float]]]) -> dict[Key, float]:
        """Divides the mean dispatch's cycles by the shares that each working dispatch has."""
        scale = self.cycles / (sum(profile.cycles for profile in self.working) or 1)
        cycles: defaultdict[Key, float] = defaultdict(float)
        for profile in self.working:
            for key, share in shares(profile):
                cycles[key] += share * profile.cycles * scale
        return cycles

    @property
    def is_mixed(self) -> bool:
        """Says whether the dispatches are too unlike to be repeats of one another."""
        cycles = [profile.cycles for profile in self.profiles]
        return differ(min(cycles), max(cycles), UNLIKE) or len(self.stated("grid_size")) > 1

    def mean(self, figure: Callable[[Profile], float | None]) -> float | None:
        """Averages a figure, if every dispatch has it."""
        values = [value for profile in self.profiles if (value := figure(profile)) is not None]
        return fmean(values) if len(values) == len(self.profiles) else None

    @cached_property
    def work(self) -> Work | None:
        """Gives the mean work of one SE, since the two sides need not have traced equally many."""
        flops = self.mean(lambda p: p.work.matrix_flops / max(p.ses, 1) if p.work else None)
        requested = self.mean(lambda p: p.work.requested_bytes / max(p.ses, 1) if p.work else None)
        return None if flops is None or requested is None else Work(flops, requested)

    def stated(self, resource: str) -> list[int]:
        """Lists the values that the dispatches state for one of their resources, such as `grid_size`."""
        return sorted({p.occupancy.resources[resource] for p in self.profiles if resource in p.occupancy.resources})

    @property
    def lacks_code(self) -> bool:
        """Says whether a dispatch had no code with it, or its listing did not fit into its trace."""
        return not all(profile.listing for profile in self.working)

    def without_code(self) -> "Dispatches":
        return Dispatches([replace(profile, listing=profile.listing.take([]), loops=()) for profile in self.profiles])

    def summary(self) -> Side:
        cycles = [profile.cycles for profile in self.profiles]
        verdicts = [profile.verdict for profile in self.working or self.profiles]
        bound = mode(verdict.bound for verdict in verdicts)
        return Side(
            dispatches=len(cycles),
            cycles=tidy(self.cycles),
            deviation=tidy(stdev(cycles)) if len(cycles) > 1 else None,
            traced_waves=sum(profile.traced_waves for profile in self.profiles),
            ses=tidy(fmean(profile.ses for profile in self.profiles)),
            bound=bound,
            share=fmean(verdict.share for verdict in verdicts if verdict.bound == bound),
            microseconds=self.mean(lambda profile: profile.microseconds),
            clock_mhz=self.mean(lambda profile: profile.clock_mhz),
            busy=self.mean(lambda profile: profile.launch.busy if profile.launch else None),
        )


def _code_of(profile: Profile) -> tuple[Sequence[str | None], Sequence[str | None]]:
    return tuple(profile.listing.column("text").tolist()), tuple(profile.listing.column("source").tolist())
