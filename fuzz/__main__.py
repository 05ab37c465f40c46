"""Fuzzes the parsers with atheris, guided by the coverage of both the Python and the compiled code.

    python -m fuzz [--runs N] [--seed N] [--work FOLDER] [TARGET...]

Needs clang. The loops are built again under FOLDER with AddressSanitizer, and an input that fails is left there.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from subprocess import PIPE

from fuzz.target import Target, all_targets

ROOT = Path(__file__).resolve().parent.parent
MEMORY_MB, SECONDS = 2048, 20  # for any one input
ROUND = 250_000  # inputs for one process: instrumented, some targets grow by kilobytes an input
SANITIZED = "-fsanitize=address,fuzzer-no-link -g1"


def build(work: Path) -> Path:
    """A copy of the package whose compiled modules are sanitized."""
    library = work / "sanitized"
    compiler = os.environ.get("CC", "clang")
    flags = {"CC": compiler, "LDSHARED": f"{compiler} -shared", "CFLAGS": SANITIZED}
    command = [sys.executable, "setup.py", "build_ext", "--build-lib", library, "--build-temp", work / "objects"]
    subprocess.run(command, cwd=ROOT, env=os.environ | flags, check=True, capture_output=True)
    shutil.copytree(
        ROOT / "converter", library, ignore=shutil.ignore_patterns("*.so", "__pycache__"), dirs_exist_ok=True
    )
    return library


def start_worker(library: Path | None, log: Path) -> subprocess.Popen[str]:
    """With a `library`, the worker uses that copy of the package, under AddressSanitizer."""
    import atheris

    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    if library:
        environment["LD_PRELOAD"] = str(Path(atheris.path(), "asan_with_fuzzer.so"))
        environment["ASAN_OPTIONS"] = (
            "detect_leaks=0:allocator_may_return_null=1:malloc_context_size=0:quarantine_size_mb=4"
            ":intercept_memcmp=0:intercept_strlen=0"
        )
        environment["PYTHONPATH"] = str(library)
    command = [sys.executable, "-m", "fuzz.worker"]
    with log.open("w") as errors:
        return subprocess.Popen(command, cwd=ROOT, env=environment, text=True, stdin=PIPE, stdout=PIPE, stderr=errors)


def passes(worker: subprocess.Popen[str], name: str, log: Path, flags: list[str]) -> bool:
    print(json.dumps([name, str(log), flags]), file=worker.stdin, flush=True)
    return worker.stdout.readline() == "0\n"


def fuzz(name: str, target: Target, arguments: argparse.Namespace, worker: subprocess.Popen[str]) -> bool:
    corpus, log = arguments.work / name, arguments.work / f"{name}.log"
    corpus.mkdir(parents=True, exist_ok=True)
    log.write_text("")
    for number, seed in enumerate(target.seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
    runs, start = arguments.slow_runs if target.slow else arguments.runs, time.monotonic()
    limits = [f"-rss_limit_mb={MEMORY_MB}", f"-timeout={SECONDS}", f"-max_len={target.longest}"]
    rounds = (
        [f"-artifact_prefix={corpus}-", *limits, f"-runs={min(ROUND, runs - before)}", f"-seed={seed}", str(corpus)]
        for seed, before in enumerate(range(0, runs, ROUND), arguments.seed)
    )
    passed = all(passes(worker, name, log, flags) for flags in rounds)
    outcome = f"{runs:,} inputs, no failure" if passed else f"FAILED, see {log}"
    print(f"{name}: {outcome} ({time.monotonic() - start:.0f} s)", flush=True)
    return passed


def main() -> int:
    targets = all_targets()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("targets", nargs="*", help=", ".join(targets))
    parser.add_argument("--runs", type=int, default=1_000_000)
    parser.add_argument("--slow-runs", type=int, default=20_000, help="of the target that runs whole commands")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--work", type=lambda path: Path(path).resolve(), default=ROOT / "build/fuzz")
    arguments = parser.parse_args()
    names = arguments.targets or list(targets)
    arguments.work.mkdir(parents=True, exist_ok=True)
    passed = []
    for compiled in (False, True):
        if chosen := [name for name in names if targets[name].compiled == compiled]:
            library = build(arguments.work) if compiled else None
            with start_worker(library, arguments.work / "worker.log") as worker:
                passed += [fuzz(name, targets[name], arguments, worker) for name in chosen]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
