"""Measures the speed, memory and size figures, and holds each against its target. Times count only as ratios.

    python -m benchmarks --corpus FOLDER [--amd-library FILE] [--earlier COMMAND] [--runs N] [NAME...]

docs/performance.md says which real captures FOLDER has to hold. Exits 1 if a target is missed.
"""

import argparse
import compileall
import json
import operator
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import gpu2perfetto
from benchmarks.processes import COMMAND, Run, in_turn

ROOT = Path(__file__).resolve().parent.parent
GEMM_INSTRUCTIONS = 1_047_312
TESTS = {"at least": operator.ge, "at most": operator.le, "under": operator.lt}


class Figure(NamedTuple):
    """A measurement, with the target that it is held against, if it has one."""

    name: str
    value: float
    test: str = ""
    target: float = 0


@dataclass(frozen=True)
class Bench:
    """What a benchmark works with. `scratch` is an empty folder of its own."""

    corpus: Path
    amd_library: Path | None
    earlier: Path | None
    runs: int | None
    scratch: Path

    @property
    def gemm(self) -> Path:
        return self.corpus / "amd/gfx942-gemm-million"

    def convert(self, *arguments: object, output: str = "out.pftrace") -> tuple[object, ...]:
        return *COMMAND, "convert", *arguments, "-o", self.scratch / output

    def in_turn(self, *commands: tuple[object, ...]) -> list[Run]:
        return in_turn(self.runs, *commands)

    def convert_earlier(self, capture: Path) -> list[tuple[object, ...]]:
        """The same conversion by release 0.2.0, if that is at hand."""
        return [(self.earlier, "convert", capture, "-o", self.scratch / "earlier")] if self.earlier else []

    def shape(self, kind: str, count: int) -> Path:
        """A capture of benchmarks.shapes."""
        _module("shapes", kind, folder := self.scratch / f"{kind}-{count}", count)
        return folder

    def build(self, kind: str, count: int) -> Path:
        """A capture of benchmarks.captures."""
        _module("captures", kind, self.corpus, folder := self.scratch / f"{kind}-{count}", count)
        return folder


def _module(name: str, *arguments: object) -> str:
    command = [sys.executable, "-m", f"benchmarks.{name}", *map(str, arguments)]
    return subprocess.check_output(command, cwd=ROOT, text=True)


def _scaling(name: str, whole: Run, tenth: Run, most_mb: int = 500) -> Iterator[Figure]:
    yield Figure(f"{name}, seconds", whole.seconds)
    yield Figure(f"{name}, peak MB", whole.peak_mb, "under", most_mb)
    yield Figure(f"{name}, time against a tenth", whole.seconds / tenth.seconds, "at most", 11)


def _against_earlier(ours: Run, earlier: list[Run], most: float) -> Iterator[Figure]:
    for run in earlier:
        yield Figure("0.2.0, seconds", run.seconds)
        yield Figure("0.2.0, peak MB", run.peak_mb)
        yield Figure("time against 0.2.0", ours.seconds / run.seconds, "at most", most)


def gemm(bench: Bench) -> Iterator[Figure]:
    baseline, deflate, zstd, report, *earlier = bench.in_turn(
        (sys.executable, ROOT / "tools/baseline.py", next(bench.gemm.glob("ui_*")), bench.scratch / "baseline"),
        bench.convert(bench.gemm, output="deflate"),
        bench.convert(bench.gemm, "--compression", "zstd", output="zstd"),
        (*COMMAND, "report", bench.gemm),
        *bench.convert_earlier(bench.gemm),
    )
    sizes = {name: (bench.scratch / name).stat().st_size / GEMM_INSTRUCTIONS for name in ("deflate", "zstd")}
    yield Figure("the baseline, seconds", baseline.seconds)
    yield Figure("convert, seconds", deflate.seconds)
    yield Figure("times the baseline's speed", baseline.seconds / deflate.seconds)
    yield from _against_earlier(deflate, earlier, 1.15)
    yield Figure("peak MB", deflate.peak_mb, "under", 300)
    yield Figure("bytes an instruction", sizes["deflate"], "at most", 9)
    yield Figure("bytes an instruction with zstd", sizes["zstd"], "under", 2)
    yield Figure("time with zstd against deflate", zstd.seconds / deflate.seconds)
    yield Figure("time of report against convert", report.seconds / deflate.seconds, "at most", 1)


def large(bench: Bench) -> Iterator[Figure]:
    capture, library = bench.build("streams", 128), bench.amd_library
    export = (*COMMAND, "export", capture, "-o", bench.scratch / "tables")
    amd = [(sys.executable, "-m", "benchmarks.decoding", capture, 1, "amds", library)] if library else []
    whole, default, exported, *decoded = bench.in_turn(
        bench.convert(capture, "--all"), bench.convert(capture), export, *amd
    )
    for name, ours, most in (("40.7 M instructions with --all", whole, 1), ("by default", default, 0.8)):
        yield Figure(f"{name}, seconds", ours.seconds)
        yield Figure(f"{name}, peak MB", ours.peak_mb, "under", 400)
        for amds in decoded:
            yield Figure(f"{name}, time against AMD's decoding", ours.seconds / amds.seconds, "at most", most)
    yield from (Figure("AMD's library, decoding only, seconds", amds.seconds) for amds in decoded)
    yield Figure("export, peak MB", exported.peak_mb, "under", 600)
    yield Figure("export, time against convert --all", exported.seconds / whole.seconds, "at most", 2)


def one_se(bench: Bench) -> Iterator[Figure]:
    capture = bench.build("one_se", 66)
    two, one, tenth = bench.in_turn(
        bench.convert(capture, "--jobs", 2),
        bench.convert(capture, "--jobs", 1),
        bench.convert(bench.build("one_se", 7), "--jobs", 2),
    )
    yield from _scaling("21 M instructions in one SE", two, tenth)
    yield Figure("speed with two jobs against one", one.seconds / two.seconds, "at least", 1.4)


def long_wave(bench: Bench) -> Iterator[Figure]:
    whole, tenth = bench.in_turn(*(bench.convert(bench.build("long_wave", count)) for count in (61, 6)))
    yield from _scaling("one wave of 4 M instructions", whole, tenth)


def markers(bench: Bench) -> Iterator[Figure]:
    for name, words in (("whole", 30_800_000), ("tenth", 3_080_000)):
        _module("marker_words", bench.scratch / name, words)
    for form in ("raw", "json"):
        runs = bench.in_turn(*(bench.convert(bench.scratch / name / form, "--strict") for name in ("whole", "tenth")))
        yield from _scaling(f"30.8 M words in one wave, {form}", *runs)


def code(bench: Bench) -> Iterator[Figure]:
    capture = bench.shape("code", 200_000)
    ours, *earlier = bench.in_turn(bench.convert(capture), *bench.convert_earlier(capture))
    yield Figure("a kernel of 200,000 instructions, seconds", ours.seconds)
    yield Figure("peak MB", ours.peak_mb, "under", 400)
    yield from _against_earlier(ours, earlier, 1 / 3)


def kernels(bench: Bench) -> Iterator[Figure]:
    capture = bench.shape("kernels", 1000)
    ours, *earlier = bench.in_turn(bench.convert(capture), *bench.convert_earlier(capture))
    yield Figure("1,000 different kernels, seconds", ours.seconds)
    yield Figure("peak MB", ours.peak_mb, "under", 300)
    yield from _against_earlier(ours, earlier, 1 / 2)


def loops(bench: Bench) -> Iterator[Figure]:
    yield from _scaling("5,000 loops", *bench.in_turn(*(bench.convert(bench.shape("loops", n)) for n in (5000, 500))))


def launches(bench: Bench) -> Iterator[Figure]:
    capture = bench.shape("launches", 200)
    plain, redacted = bench.in_turn(bench.convert(capture, output="plain"), bench.convert(capture, "--redact"))
    yield Figure("200 launches of a long kernel, seconds", plain.seconds)
    yield Figure("time with --redact against without", redacted.seconds / plain.seconds, "at most", 1.5)
    brief, brief_redacted, of_trace = bench.in_turn(
        *(
            (*COMMAND, "report", "--brief", *given)
            for given in ([capture], [capture, "--redact"], [bench.scratch / "plain"])
        )
    )
    yield Figure("report --brief, peak MB", brief.peak_mb, "under", 300)
    yield Figure("the same on the trace, peak MB", of_trace.peak_mb, "under", 300)
    yield Figure("time with --redact against without", brief_redacted.seconds / brief.seconds, "at most", 1.5)


def counters(bench: Bench) -> Iterator[Figure]:
    capture = bench.shape("counters", 96)
    one, six = bench.in_turn(*(bench.convert(capture, "--jobs", jobs) for jobs in (1, 6)))
    yield Figure("96 dispatches of 100,000 counter rows, one job, peak MB", one.peak_mb)
    yield Figure("six jobs, peak MB", six.peak_mb, "under", 400)


def folders(bench: Bench) -> Iterator[Figure]:
    commands = ((*COMMAND, "report", "--brief", "--redact", bench.shape("folders", n)) for n in (1000, 100))
    yield from _scaling("report --brief --redact on 1,000 source folders", *bench.in_turn(*commands))


def ranks(bench: Bench) -> Iterator[Figure]:
    captures = bench.shape("kernels", 250), bench.scratch / "ranks"
    for number in range(8):
        shutil.copytree(captures[0], captures[1] / f"rank{number}", copy_function=os.link)
    one, eight, info_one, info_eight = bench.in_turn(
        *(bench.convert(capture, "--all") for capture in captures),
        *((*COMMAND, "info", capture, "--dispatch", 1) for capture in captures),
    )
    yield Figure("8 ranks of 250 kernels, time against one", eight.seconds / one.seconds, "at most", 9)
    yield Figure("peak MB", eight.peak_mb)
    yield Figure("info --dispatch 1, time on 8 ranks against one", info_eight.seconds / info_one.seconds, "at most", 9)


def chrome_json(bench: Bench) -> Iterator[Figure]:
    _module("pytorch_profile", profile := bench.scratch / "profile.json", 300)
    load = (sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))", profile)
    plain, ours = bench.in_turn(load, bench.convert(profile))
    yield Figure("a PyTorch profile of 300 MB, seconds", ours.seconds)
    yield Figure("time against json.load", ours.seconds / plain.seconds, "at most", 2)
    yield Figure("peak MB", ours.peak_mb, "under", 1000)


def sql(bench: Bench) -> Iterator[Figure]:
    captures = {"million": bench.gemm, "tiny": bench.corpus / "amd/gfx942-loads"}
    in_turn(1, *(bench.convert(capture, output=name) for name, capture in captures.items()))
    million, tiny = bench.in_turn(*((*COMMAND, "sql", bench.scratch / name, "stalls") for name in captures))
    yield Figure("sql stalls on the million instructions, seconds", million.seconds)
    yield Figure("time against a tiny trace", million.seconds / tiny.seconds, "at most", 1.5)
    loading, defining = map(float, _module("views", bench.scratch / "million").split())
    yield Figure("loading the whole trace, seconds", loading)
    yield Figure("defining all views, time against loading", defining / loading, "at most", 0.2)


def decoding(bench: Bench) -> Iterator[Figure]:
    others = shutil.ignore_patterns("se*", "*.csv", "wstates*", "filenames.json", "occupancy.json")
    capture = shutil.copytree(bench.corpus / "amd/gfx950-three-dispatches", bench.scratch / "in", ignore=others)
    decoders = ("ours,amds", bench.amd_library) if bench.amd_library else ("ours",)
    times = json.loads(_module("decoding", capture, 31, *decoders))
    ours = times["ours"]
    yield Figure("million instructions a second", ours["instructions"] / ours["seconds"] / 10**6)
    if amds := times.get("amds"):
        assert amds["instructions"] == ours["instructions"]
        yield Figure("AMD's library, million instructions a second", amds["instructions"] / amds["seconds"] / 10**6)
        yield Figure("times AMD's speed", amds["seconds"] / ours["seconds"], "at least", 1.5)


def smartperf(bench: Bench) -> Iterator[Figure]:
    _module("sdk_samples", bench.scratch)
    for capture in sorted(bench.scratch.glob("*-whole.htrace")):
        form = capture.stem.removesuffix("-whole")
        sizes = capture, bench.scratch / f"{form}-tenth.htrace"
        runs = bench.in_turn(*(bench.convert(path, "--all", "--strict") for path in sizes))
        yield from _scaling(f"5 M samples, {form}", *runs, most_mb=600)


USUAL = gemm, large, one_se, long_wave, markers, code, kernels, loops, launches, counters, chrome_json, sql, decoding
BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (*USUAL, folders, ranks, smartperf)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help=f"{', '.join(BENCHMARKS)}; by default all but the last three")
    parser.add_argument("--corpus", type=lambda path: Path(path).resolve(), required=True)
    parser.add_argument("--amd-library", type=lambda path: Path(path).resolve(), help="librocprof-trace-decoder.so")
    parser.add_argument("--earlier", type=Path, help="the gpu2perfetto command of release 0.2.0")
    parser.add_argument("--runs", type=int, help="of each command; by default five, and fewer of the long ones")
    arguments, missed = parser.parse_args(), 0
    if unknown := set(arguments.names) - BENCHMARKS.keys():
        parser.error(f"there is no benchmark {', '.join(sorted(unknown))}")
    compileall.compile_dir(Path(gpu2perfetto.__file__).parent, quiet=1)  # as installing does
    for benchmark in [BENCHMARKS[name] for name in arguments.names] or USUAL:
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(arguments.corpus, arguments.amd_library, arguments.earlier, arguments.runs, Path(scratch))
            for figure in benchmark(bench):
                met = not figure.test or TESTS[figure.test](figure.value, figure.target)
                target = f"{figure.test} {figure.target:.3g}{'' if met else ': MISSED'}" if figure.test else ""
                print(f"{benchmark.__name__:<12}{figure.name:<62}{figure.value:>9.2f}  {target}", flush=True)
                missed += not met
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
