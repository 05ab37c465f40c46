"""Measures every speed, memory and size figure, and holds each against its target. Times count only as ratios.

    python -m benchmarks --corpus FOLDER [--amd-library FILE] [NAME...]

docs/performance.md says which real captures FOLDER has to hold. Exits 1 if a target is missed.
"""

import argparse
import compileall
import json
import operator
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import gpu2perfetto
from benchmarks.processes import COMMAND, in_turn

ROOT = Path(__file__).resolve().parent.parent
GEMM_INSTRUCTIONS = 1_047_312
BASIC_TRACKS = "instructions,states,markers,occupancy,counters"
TESTS = {"at least": operator.ge, "at most": operator.le}


class Figure(NamedTuple):
    name: str
    value: float
    test: str = ""
    target: float = 0


def gemm(arguments: argparse.Namespace, scratch: Path) -> Iterator[Figure]:
    capture = arguments.corpus / "amd/gfx942-gemm-million"
    convert = (*COMMAND, "convert", capture, "--all", "-o")
    baseline, basic, default, report = in_turn(
        5,
        (sys.executable, ROOT / "tools/baseline.py", next(capture.glob("ui_*")), scratch / "baseline"),
        (*convert, scratch / "basic tracks", "--tracks", BASIC_TRACKS),
        (*convert, scratch / "default tracks"),
        (*COMMAND, "report", capture),
    )
    yield Figure("baseline, seconds", baseline.seconds)
    for name, ours, most_bytes in (("basic tracks", basic, 10), ("default tracks", default, 15)):
        size = (scratch / name).stat().st_size
        yield Figure(f"{name}, seconds", ours.seconds)
        yield Figure(f"{name}, times the baseline's speed", baseline.seconds / ours.seconds, "at least", 12)
        yield Figure(f"{name}, peak MB", ours.peak_mb, "at most", 400)
        yield Figure(f"{name}, bytes an instruction", size / GEMM_INSTRUCTIONS, "at most", most_bytes)
    yield Figure("report, time against convert", report.seconds / default.seconds, "at most", 1)


def _decoding(capture: Path, repeats: int, *rest: str | Path) -> dict[str, dict[str, float]]:
    command = [sys.executable, "-m", "benchmarks.decoding", capture, str(repeats), *rest]
    return json.loads(subprocess.check_output(command, cwd=ROOT))


def decoding(arguments: argparse.Namespace, scratch: Path) -> Iterator[Figure]:
    others = shutil.ignore_patterns("se*", "*.csv", "wstates*", "filenames.json", "occupancy.json")
    capture = shutil.copytree(arguments.corpus / "amd/gfx950-three-dispatches", scratch / "in", ignore=others)
    times = _decoding(capture, 51, *(("ours,amds", arguments.amd_library) if arguments.amd_library else ("ours",)))
    ours = times["ours"]
    yield Figure("million instructions a second", ours["instructions"] / ours["seconds"] / 10**6)
    if amds := times.get("amds"):
        assert amds["instructions"] == ours["instructions"]
        yield Figure("AMD's library, million instructions a second", amds["instructions"] / amds["seconds"] / 10**6)
        yield Figure("times AMD's speed", amds["seconds"] / ours["seconds"], "at least", 1.5)
        yield Figure("the same, with the code read and the first pass", amds["seconds_in_all"] / ours["seconds_in_all"])


def _copies(arguments: argparse.Namespace, folder: Path, streams: int) -> Path:
    """One real stream many times over, as dispatches of up to 32 SEs."""
    source = arguments.corpus / "amd/gfx950-three-dispatches"
    for dispatch, se in (divmod(number, 32) for number in range(streams)):
        code = folder / f"ui_output_agent_1_dispatch_{dispatch + 1}"
        code.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(next(source.glob("*_dispatch_5/code.json")), code / "code.json")
        shutil.copyfile(next(source.rglob("*_5.att")), folder / f"1_1_shader_engine_{se}_{dispatch + 1}.att")
    return folder


def threads(arguments: argparse.Namespace, scratch: Path) -> Iterator[Figure]:
    """Two processes that share nothing, and take half the SEs each, show what the machine's second core is worth."""
    convert = (*COMMAND, "convert", str(_copies(arguments, scratch / "in", 32)), "--all", "--jobs")
    halves = (shlex.join([*convert, "1", "--se", ses, "-o", str(scratch / ses)]) for ses in ("0-15", "16-31"))
    whole = ((*convert, jobs, "-o", scratch / "out.pftrace") for jobs in (1, 2))
    one, two, apart = in_turn(15, *whole, ("sh", "-c", " & ".join(halves) + " && wait $!"))
    yield Figure("32 SEs with one job, seconds", one.seconds)
    yield Figure("speed with two jobs", one.seconds / two.seconds, "at least", 1.6)
    yield Figure("speed with two processes, for comparison", one.seconds / apart.seconds)


def large(arguments: argparse.Namespace, scratch: Path) -> Iterator[Figure]:
    captures = _copies(arguments, scratch / "whole", 128), _copies(arguments, scratch / "tenth", 13)
    whole, tenth = in_turn(
        3, *((*COMMAND, "convert", own, "--all", "-o", scratch / f"{own.name}.pftrace") for own in captures)
    )
    yield Figure("40.7 M instructions, seconds", whole.seconds)
    yield Figure("peak MB", whole.peak_mb, "at most", 600)
    yield Figure("time against a tenth", whole.seconds / tenth.seconds, "at most", 11)
    if arguments.amd_library:
        amds = _decoding(captures[0], 3, "amds", arguments.amd_library)["amds"]
        yield Figure("AMD's library, decoding only, seconds", amds["seconds"])
        yield Figure("time against AMD's decoding", whole.seconds / amds["seconds"], "at most", 2)


def markers(arguments: argparse.Namespace, scratch: Path) -> Iterator[Figure]:
    for name, words in (("whole", 30_000_000), ("tenth", 3_000_000)):
        subprocess.run(
            [sys.executable, "-m", "benchmarks.marker_words", scratch / name, str(words)], cwd=ROOT, check=True
        )
    for form in ("json", "raw"):
        flags = ("--all", "--strict", "-o", scratch / "out.pftrace")
        whole, tenth = in_turn(
            3, *((*COMMAND, "convert", scratch / name / form, *flags) for name in ("whole", "tenth"))
        )
        yield Figure(f"30 M words in one SE, {form}, seconds", whole.seconds)
        yield Figure(f"{form}, peak MB", whole.peak_mb, "at most", 600)
        yield Figure(f"{form}, time against a tenth", whole.seconds / tenth.seconds, "at most", 11)


def sdk(arguments: argparse.Namespace, scratch: Path) -> Iterator[Figure]:
    subprocess.run([sys.executable, "-m", "benchmarks.sdk_samples", scratch], cwd=ROOT, check=True)
    for capture in sorted(scratch.glob("*-whole.htrace")):
        form, flags = capture.stem.removesuffix("-whole"), ("--all", "--strict", "-o", scratch / "out.pftrace")
        whole, tenth = in_turn(
            3, *((*COMMAND, "convert", own, *flags) for own in (capture, scratch / f"{form}-tenth.htrace"))
        )
        yield Figure(f"5 M samples, {form}, seconds", whole.seconds)
        yield Figure(f"{form}, peak MB", whole.peak_mb, "at most", 600)
        yield Figure(f"{form}, time against a tenth", whole.seconds / tenth.seconds, "at most", 11)


BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (gemm, decoding, threads, large, markers, sdk)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help=", ".join(BENCHMARKS))
    parser.add_argument("--corpus", type=lambda path: Path(path).resolve(), required=True)
    parser.add_argument("--amd-library", type=lambda path: Path(path).resolve(), help="librocprof-trace-decoder.so")
    arguments, missed = parser.parse_args(), 0
    compileall.compile_dir(Path(gpu2perfetto.__file__).parent, quiet=1)  # as installing does
    for name in arguments.names or BENCHMARKS:
        with tempfile.TemporaryDirectory() as scratch:
            for figure in BENCHMARKS[name](arguments, Path(scratch)):
                met = not figure.test or TESTS[figure.test](figure.value, figure.target)
                target = f"{figure.test} {figure.target:g}{'' if met else ': MISSED'}" if figure.test else ""
                print(f"{name:<9}{figure.name:<48}{figure.value:>9.2f}  {target}", flush=True)
                missed += not met
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
