"""Takes the dispatches of one kernel on one side together."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from statistics import fmean, mode, stdev
from typing import TypeVar

from gpu2perfetto.analysis.code_matching import shape_of
from gpu2perfetto.common.text import base_names
from gpu2perfetto.model.comparison import Side
from gpu2perfetto.model.profile import Loop, Profile, Sums
from gpu2perfetto.model.reasons import NO_WORK, UNKNOWN
from gpu2perfetto.model.whole_gpu import Work

Key = TypeVar("Key", bound=Hashable)

UNLIKE = 1.25  # dispatches of one side whose cycles are further apart than this are not repeats


def differ(a: float, b: float, ratio: float) -> bool:
    return max(a, b) > ratio * min(a, b)


def wave_cycles(sums: Sums) -> int:
    return sums.latency + sums.idle


def share_of_waves(profile: Profile, cycles: float) -> float:
    """Turns wave cycles into a share of all the traced waves' time."""
    return cycles / wave_cycles(profile.totals)


def tidy(value: float) -> float:
    """Rounds to two decimals, and gives a whole number as an int."""
    rounded = round(value, 2)
    return int(rounded) if rounded == int(rounded) else rounded


class Build:
    """A build is the dispatches that ran the very same code. An instruction goes by its position in `code`."""

    def __init__(self, profiles: list[Profile]) -> None:
        self.profiles = profiles
        self.code = profiles[0].listing
        self.texts = [row.text for row in self.code]
        self.lines = [base_names(row.source or "") for row in self.code]

    @cached_property
    def shapes(self) -> tuple[str, ...]:
        return tuple(map(shape_of, self.texts))

    @cached_property
    def loops(self) -> dict[range, list[tuple[Profile, Loop]]]:
        """Maps the positions of each loop that went round to those dispatches in which it did."""
        loops = defaultdict(list)
        for profile in self.profiles:
            positions = {(row.code_object, row.pc): position for position, row in enumerate(profile.listing)}
            for loop in profile.loops:
                first, last = (positions.get((loop.code_object, pc)) for pc in (loop.pc, loop.last_pc))
                if first is not None and last is not None and (loop.count > loop.entries or loop.main):
                    loops[range(first, last + 1)].append((profile, loop))
        return dict(sorted(loops.items(), key=lambda item: item[0].start))

    @cached_property
    def main_loop(self) -> range | None:
        votes = Counter(span for span, runs in self.loops.items() for _, loop in runs if loop.main)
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
        by_code, line_of = defaultdict(list), cache(base_names)
        for profile in self.working:
            by_code[tuple((row.text, line_of(row.source or "")) for row in profile.listing)].append(profile)
        return [Build(profiles) for profiles in sorted(by_code.values(), key=len, reverse=True)]

    def divided(
        self, shares: Callable[[Profile], Iterable[tuple[Key, float]]], among: Sequence[Profile] | None = None
    ) -> dict[Key, float]:
        """Divides the mean dispatch's cycles by the shares of each working dispatch, or of those `among` them."""
        profiles = self.working if among is None else among
        scale = self.cycles / (sum(profile.cycles for profile in profiles) or 1)
        cycles: defaultdict[Key, float] = defaultdict(float)
        for profile in profiles:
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
        return Dispatches([replace(profile, listing=(), loops=()) for profile in self.profiles])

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
