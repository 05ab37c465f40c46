"""Tells the compilation that was kept from the tries that were discarded, whose files stay behind."""

from collections import defaultdict
from dataclasses import replace

from gpu2perfetto.common.text import counted, shortened
from gpu2perfetto.inputs.intel.zeinfo import Zeinfo
from gpu2perfetto.model.compilations import Compilation
from gpu2perfetto.model.matching import latest
from gpu2perfetto.model.problems import Problem


def mark_kept(compilations: list[Compilation], zeinfo: Zeinfo, problems: list[Problem]) -> list[Compilation]:
    """The compilations of one program, kernel by kernel and in the order of their tries."""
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
        problems.append(Problem("kept_assumed", cause, assumed[0].file, len(assumed)))
    if unfit := [name for name, tries in kernels.items() if _fits_none(tries, environments.get(name))]:
        cause = (
            f"fits no statistics of {counted(len(unfit), 'kernel')}, such as {shortened(unfit[0], 80)}, so which try"
            " was kept is unknown; it may be from another build"
        )
        problems.append(Problem("kept_unknown", cause, zeinfo.file, len(unfit)))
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
    """Whether the two agree in all that both state. A spill size of 0 is left out of a `.zeinfo`."""
    pairs: list[tuple[str | None, object]] = [
        (environment.get("simd_size"), compilation.simd),
        (environment.get("spill_size", "0"), compilation.usage.scratch_bytes),
        (environment.get("grf_count"), compilation.usage.register_budget),
        (environment.get("eu_thread_count"), compilation.usage.threads),
    ]
    return all(stated is None or value is None or stated == str(value) for stated, value in pairs)
