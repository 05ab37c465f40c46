"""Fuzzes the parsers with atheris, guided by the coverage of both the Python and the compiled code.

    python -m fuzz [--runs N] [--seed N] [--work FOLDER] [TARGET...]

Needs clang. The loops are built again under FOLDER with AddressSanitizer, and an input that fails is left there.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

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


def fuzz(name: str, target: Target, arguments: argparse.Namespace, library: Path) -> bool:
    import atheris

    corpus = arguments.work / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "FUZZ_TARGET": name}
    if target.compiled:
        environment["LD_PRELOAD"] = str(Path(atheris.path(), "asan_with_fuzzer.so"))
        environment["ASAN_OPTIONS"] = (
            "detect_leaks=0:allocator_may_return_null=1:malloc_context_size=0:quarantine_size_mb=4"
            ":intercept_memcmp=0:intercept_strlen=0"
        )
        environment["PYTHONPATH"] = str(library)
    runs = arguments.slow_runs if target.slow else arguments.runs
    limits = [f"-rss_limit_mb={MEMORY_MB}", f"-timeout={SECONDS}", f"-max_len={target.longest}"]
    start, log = time.monotonic(), arguments.work / f"{name}.log"
    with log.open("w") as output:
        worker = [sys.executable, "-m", "fuzz.worker", f"-artifact_prefix={arguments.work}/{name}-", *limits]
        rounds = (
            [*worker, f"-runs={min(ROUND, runs - before)}", f"-seed={seed}", corpus]
            for seed, before in enumerate(range(0, runs, ROUND), arguments.seed)
        )
        failed = any(subprocess.call(one, cwd=ROOT, env=environment, stdout=output, stderr=output) for one in rounds)
    outcome = f"FAILED, see {log}" if failed else f"{runs:,} inputs, no failure"
    print(f"{name}: {outcome} ({time.monotonic() - start:.0f} s)", flush=True)
    return not failed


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
    library = build(arguments.work) if any(targets[name].compiled for name in names) else ROOT
    passed = [fuzz(name, targets[name], arguments, library) for name in names]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
