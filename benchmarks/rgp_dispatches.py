"""Converts a constructed .rgp file of 1,000 labelled dispatches, and one of a tenth of that.

usage: python -m benchmarks.rgp_dispatches [--repeats N] [FOLDER]

It checks that every wave is in its dispatch, and prints time and memory as ratios of the two.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.processes import COMMAND, in_turn

DISPATCHES = 1000
DISPATCHES_PER_LAYER = 5
MOST_TIMES_A_TENTH = 11


def write_and_check(path: Path, dispatches: int) -> None:
    from fixtures.builders.rgp import network
    from tests.inputs.rgp.reading import Read, in_order

    submission = network(layers=dispatches // DISPATCHES_PER_LAYER)
    path.mkdir(exist_ok=True)
    if Read(path, submission).waves != in_order(submission.waves):
        sys.exit(f"{path}: a wave is not in its dispatch")
    print(f"{dispatches:,} dispatches: each of {len(submission.waves):,} waves is in its own", flush=True)


def measure(folder: Path, repeats: int) -> bool:
    """The files are written by other processes, since a child's peak memory counts this one's."""
    sizes = DISPATCHES, DISPATCHES // 10
    for size in sizes:
        subprocess.run([sys.executable, "-m", __spec__.name, "--write", str(size), folder / str(size)], check=True)
    commands = ([*COMMAND, "convert", folder / str(size), "--all", "-o", folder / "out.pftrace"] for size in sizes)
    whole, tenth = in_turn(repeats, *commands)
    ratios = whole.seconds / tenth.seconds, whole.peak_mb / tenth.peak_mb
    print(f"time: {whole.seconds:.1f} s, {ratios[0]:.1f} times a tenth's (at most {MOST_TIMES_A_TENTH})")
    print(f"memory: {whole.peak_mb:.0f} MB, {ratios[1]:.1f} times a tenth's (at most {MOST_TIMES_A_TENTH})")
    return max(ratios) <= MOST_TIMES_A_TENTH


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path, help="where to keep the files")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--write", type=int, metavar="DISPATCHES", help="only write and check one file")
    arguments = parser.parse_args()
    if arguments.write:
        write_and_check(arguments.folder, arguments.write)
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        return 0 if measure(arguments.folder or Path(scratch), arguments.repeats) else 1


if __name__ == "__main__":
    sys.exit(main())
