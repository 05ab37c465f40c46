"""Reads from a program's `.zeinfo` how each of its kernels was finally compiled.

That tells the compilation that was kept from the tries that were discarded, whose files stay behind.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import yaml

from gpu2perfetto.common import limits
from gpu2perfetto.common.text import counted, shortened
from gpu2perfetto.inputs.files import File
from gpu2perfetto.model.compilations import Compilation
from gpu2perfetto.model.matching import latest
from gpu2perfetto.model.problems import LocatedProblem


class Zeinfo(NamedTuple):
    """The name of a `.zeinfo` file and its execution environments, which are none if it is missing or unusable."""

    file: str
    environments: dict[str, dict[str, str]]


def execution_environments(file: File) -> dict[str, dict[str, str]]:
    """Return each kernel's execution environment, by the kernel's name. Values stay text."""
    names: dict[str | int, str] = {}
    environments: dict[str | int, dict[str, str]] = defaultdict(dict)
    try:
        for path, value in _scalars(file):
            match path:
                case ["kernels", kernel, "name"]:
                    names[kernel] = value
                case ["kernels", kernel, "execution_env", str(key)]:
                    environments[kernel][key] = value
    except yaml.YAMLError as error:
        raise file.error(f"is not usable YAML ({' '.join(str(error).split())})") from None
    if not environments:
        raise file.error("describes no kernel")
    return {name: environments[kernel] for kernel, name in names.items() if kernel in environments}


def _scalars(file: File) -> Iterator[tuple[list[str | int], str]]:
    """Yield each scalar with the keys and positions that lead to it.

    Going by events needs no recursion and expands no alias, which loading the document would.
    """
    path: list[str | int] = []
    awaits_key: list[bool | None] = []  # None in a sequence
    for event in yaml.parse(file.read(), yaml.CBaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            if len(path) >= limits.JSON_DEPTH:
                raise file.error(f"is nested deeper than the limit of {limits.JSON_DEPTH}")
            path.append(0)
            awaits_key.append(True if isinstance(event, yaml.MappingStartEvent) else None)
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            path.pop()
            awaits_key.pop()
        elif isinstance(event, yaml.ScalarEvent) and path:
            if awaits_key[-1]:
                path[-1] = event.value
            else:
                yield path, event.value
        if path and awaits_key[-1] is None:
            path[-1] = int(path[-1]) + 1
        elif path:
            awaits_key[-1] = not awaits_key[-1]


def mark_kept(compilations: list[Compilation], zeinfo: Zeinfo, problems: list[LocatedProblem]) -> list[Compilation]:
    """Mark which of a program's compilations were kept, and order them by kernel and try."""
    environments = zeinfo.environments
    kernels = defaultdict(list)
    for compilation in sorted(compilations, key=lambda c: (c.name, c.retry or 0, c.simd or 0)):
        kernels[compilation.name].append(compilation)
    marked = [compilation for name, tries in kernels.items() for compilation in _marked(tries, environments.get(name))]
    if assumed := [compilation for compilation in marked if compilation.kept and compilation.kept_by == "assumed"]:
        cause = (
            f"no .zeinfo says which try was kept for {counted(len(assumed), 'kernel')}, such as"
            f" {shortened(assumed[0].readable_name, 80)}; the last is assumed. IGC_ShaderDumpEnable=1 writes one"
        )
        problems.append(LocatedProblem("kept_assumed", cause, assumed[0].file, len(assumed)))
    if unfit := [name for name, tries in kernels.items() if _fits_none(tries, environments.get(name))]:
        cause = (
            f"fits no statistics of {counted(len(unfit), 'kernel')}, such as {shortened(unfit[0], 80)}, so which try"
            " was kept is unknown; it may be from another build"
        )
        problems.append(LocatedProblem("kept_unknown", cause, zeinfo.file, len(unfit)))
    return marked


def _marked(tries: list[Compilation], environment: dict[str, str] | None) -> list[Compilation]:
    if _fits_none(tries, environment):
        return tries
    possible = [compilation for compilation in tries if not environment or _fits(compilation, environment)]
    chosen = latest(possible)
    evidence = "assumed" if len(possible) > 1 else "zeinfo" if environment else "only try"
    return [
        compilation
        if len(chosen) > 1 and compilation in chosen
        else replace(compilation, kept=compilation is chosen[0], kept_by=evidence)
        for compilation in tries
    ]


def _fits_none(tries: list[Compilation], environment: dict[str, str] | None) -> bool:
    return environment is not None and not any(_fits(compilation, environment) for compilation in tries)


def _fits(compilation: Compilation, environment: dict[str, str]) -> bool:
    """Tell whether the two agree in all that both state. A spill size of 0 is left out of a `.zeinfo`."""
    pairs: list[tuple[str | None, object]] = [
        (environment.get("simd_size"), compilation.simd),
        (environment.get("spill_size", "0"), compilation.usage.scratch_bytes),
        (environment.get("grf_count"), compilation.usage.register_budget),
        (environment.get("eu_thread_count"), compilation.usage.threads),
    ]
    return all(stated is None or value is None or stated == str(value) for stated, value in pairs)
