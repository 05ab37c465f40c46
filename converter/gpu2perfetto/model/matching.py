"""Finds the compilation behind each kernel that a timeline launched. The name is all that the two have in common."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from gpu2perfetto.model.compilations import Compilation
from gpu2perfetto.model.timelines import ChromeTimeline, KernelLaunch

_LLVM_LAMBDA = re.compile(r"'lambda(\d{0,9})'\(")
_TOKENS = re.compile(r"'lambda\d{0,9}'\(|[^'()]+|.")


class Matcher:
    """An index of compilations by the names under which timelines show their kernels."""

    def __init__(self, compilations: Sequence[Compilation]) -> None:
        self._by_symbol: dict[str, list[Compilation]] = defaultdict(list)
        self._by_readable: dict[str, list[Compilation]] = defaultdict(list)
        self._candidates: dict[KernelLaunch, list[Compilation]] = {}
        for compilation in compilations:
            self._by_symbol[compilation.name].append(compilation)
            self._by_readable[_loose(compilation.readable_name)].append(compilation)

    def candidates(self, launch: KernelLaunch) -> list[Compilation]:
        """List the compilations that may have run, with no two of the same machine code."""
        if launch not in self._candidates:
            named = self._by_symbol.get(launch.kernel) or self._by_readable.get(_loose(launch.kernel), [])
            programs = defaultdict(list)
            for compilation in named:
                if launch.simd is None or compilation.simd in (None, launch.simd):
                    programs[compilation.program].append(compilation)
            distinct: dict[object, Compilation] = {}
            for compilation in (chosen for tries in programs.values() for chosen in _likeliest(tries)):
                distinct.setdefault(compilation.binary_hash or compilation.file, compilation)
            self._candidates[launch] = list(distinct.values())
        return self._candidates[launch]

    def match(self, launch: KernelLaunch | None) -> Compilation | None:
        candidates = self.candidates(launch) if launch else []
        return candidates[0] if len(candidates) == 1 else None


def launches(timeline: ChromeTimeline) -> Counter[KernelLaunch]:
    runs: Counter[KernelLaunch] = Counter()
    counts = np.bincount(timeline.events.kind, minlength=len(timeline.kinds)).tolist()
    for kind, count in zip(timeline.kinds, counts, strict=True):
        if kind.launch and count:
            runs[kind.launch] += count
    return runs


def latest(tries: Sequence[Compilation]) -> list[Compilation]:
    """Keep the compilations of the highest retry."""
    highest = max(compilation.retry or 0 for compilation in tries)
    return [compilation for compilation in tries if (compilation.retry or 0) == highest]


def _likeliest(tries: list[Compilation]) -> list[Compilation]:
    return [compilation for compilation in tries if compilation.kept] or latest(tries)


def _loose(name: str) -> str:
    """Spell a name in a form that does not depend on the demangler.

    Demanglers differ in spacing, and LLVM's writes `'lambda0'(int)` where GNU's writes `{lambda(int)#2}`.
    """
    parts: list[str] = []
    closers: list[str] = []
    for token in _TOKENS.findall("".join(name.removeprefix("typeinfo name for ").split())):
        if numbered := _LLVM_LAMBDA.fullmatch(token):
            parts.append("{lambda(")
            closers.append(f")#{int(numbered[1] or -1) + 2}}}")
        elif token == "(":
            parts.append(token)
            closers.append(")")
        else:
            parts.append(closers.pop() if token == ")" and closers else token)
    return "".join(parts)
