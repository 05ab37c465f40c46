"""A new kind of input takes its own packages and one line of the registry."""

import gzip
import json
import os
import shutil
from pathlib import Path

import pytest

import gpu2perfetto
from gpu2perfetto.common.compat import zstd
from tests.harness import FIXTURES, run

LINE = '    InputKind("toy", "a toy log"),\n'
TOY = {
    "inputs/toy/__init__.py": """
from dataclasses import dataclass
from gpu2perfetto.model.inputs import Inputs
from gpu2perfetto.model.sources import Clock, Source

@dataclass(frozen=True)
class ToyLog(Source):
    kind = "toy"
    times: list
    offset_ns: int

    @property
    def clock(self):
        return Clock(None, None, min(self.times), max(self.times), self.offset_ns)

def recognise(files, options):
    return [file for file in files if file.head.startswith(b"TOY")]

def read(files, options, workers):
    return Inputs(sources=[ToyLog(f.name, [int(t) for t in f.read().split()[1:]], options.offset or 0) for f in files])
""",
    "inputs/toy/description.py": """
from gpu2perfetto.inputs.toy import ToyLog
from gpu2perfetto.model.inputs import Description, InfoTable

def describe(inputs):
    (log,) = inputs.of(ToyLog)
    table = InfoTable("Toy logs", ["Ticks"], [[str(len(log.times))]])
    return Description(["a toy log"], [{"kind": "toy", "ticks": len(log.times)}], [table])
""",
    "tracks/toy.py": """
from gpu2perfetto.inputs.toy import ToyLog
from gpu2perfetto.perfetto.canvas import ROOT
from gpu2perfetto.perfetto.labels import Label

def draw(drawing):
    for log in drawing.inputs.of(ToyLog):
        times = [time + drawing.placement.shift_of(log) for time in log.times]
        track = drawing.canvas.track(ROOT, "Toy", next(drawing.ranks))
        drawing.canvas.labelled(track, [(time, time, Label("tick", "toy")) for time in times])
    return []
""",
    "sql/views/90_toy.sql": "create or replace perfetto view toy_tick as select ts from slice where name = 'tick';\n",
}


@pytest.fixture(scope="module")
def with_toy(tmp_path_factory):
    """Runs a copy of the package that has the toy kind."""
    folder = tmp_path_factory.mktemp("toy")
    package = folder / "gpu2perfetto"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(gpu2perfetto.__file__).parent, package, ignore=ignore, copy_function=os.symlink)
    for name, text in TOY.items():
        (package / name).parent.mkdir(exist_ok=True)
        (package / name).write_text(text)
    registry = package / "inputs/registry.py"
    text = registry.read_text()
    registry.unlink()
    registry.write_text(text.replace("KINDS = (\n", "KINDS = (\n" + LINE))
    (folder / "a.log").write_text("TOY 100 250")
    (folder / "other.log").write_text("something else")
    return lambda *arguments: run(*arguments, cwd=folder, env={"PYTHONPATH": str(folder)})


def test_it_is_read_clocked_drawn_and_queried(with_toy):
    done = with_toy("convert", "a.log", "--offset", "1us", "--se", "0", "-o", "toy.pftrace")
    assert "Found a toy log." in done.stdout
    assert "a.log: --se does not apply to a toy log" in done.stderr
    rows = with_toy("sql", "toy.pftrace", "select ts from toy_tick", "--format", "csv").stdout.split()
    assert rows == ["ts", "1100", "1250"]


def test_it_is_described_and_expected(with_toy):
    assert json.loads(with_toy("info", "a.log", "--json").stdout) == [{"kind": "toy", "ticks": 2}]
    assert with_toy("info", "a.log").stdout.split() == ["Toy", "logs", "Ticks", "2"]
    assert "is not a toy log, " in with_toy("info", "other.log").stderr


def test_its_clock_is_held_against_the_others(with_toy):
    done = with_toy("convert", FIXTURES / "smartperf", "a.log", "-o", "both.pftrace")
    assert "a.log: its clock cannot be related" in done.stderr


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        ("smartperf", {"kernel": "k", "range": "0:9"}, "--kernel and --range do not apply to SmartPerf data"),
        ("timelines/host.pftrace", {"dispatch": 1}, "--dispatch does not apply to a timeline"),
        ("intel", {"kernel": ".", "se": 0}, "--se does not apply to Intel statistics"),
    ],
)
def test_a_filter_that_does_not_apply_says_so(tmp_path, path, options, message):
    result = gpu2perfetto.convert(FIXTURES / path, output=tmp_path / "out.pftrace", strict=True, **options)
    assert any(p.kind == "filter_ignored" and p.message.endswith(message) for p in result.problems)


@pytest.mark.parametrize(("suffix", "compress"), [(".gz", gzip.compress), (".zst", zstd.compress)])
def test_every_source_may_be_compressed(tmp_path, suffix, compress):
    paths = ["intel", "smartperf/frames.htrace", "timelines/host.pftrace", "timelines/pytorch.json"]
    for file in (file for folder in ("intel", "smartperf", "timelines") for file in (FIXTURES / folder).rglob("*.*")):
        packed = tmp_path / f"{file.relative_to(FIXTURES)}{suffix}"
        packed.parent.mkdir(parents=True, exist_ok=True)
        packed.write_bytes(compress(file.read_bytes()))
    plain = run("info", "--json", *paths, cwd=FIXTURES)
    packed = run("info", "--json", paths[0], *(path + suffix for path in paths[1:]), cwd=tmp_path)
    assert len(json.loads(plain.stdout)) == 8 and '"zeinfo"' in plain.stdout
    assert (packed.stdout.replace(suffix, ""), packed.stderr) == (plain.stdout, plain.stderr)
