"""export and tables() give the rows of the views."""

import subprocess
import sys

import pyarrow.parquet as pq
import pytest

import gpu2perfetto
from fixtures.builders.folders import Wave, code_rows, write_folder
from gpu2perfetto.model import se_reader
from gpu2perfetto.pipeline import units
from gpu2perfetto.pipeline.export import export, parquet
from gpu2perfetto.pipeline.request import Request
from tests.harness import DEMO, FIXTURES, run
from tests.pipeline.exported_views import differences, exported_rows
from tests.reports.loop_kernels import capture


def in_files(folder):
    return {path.stem: pq.read_table(path) for path in folder.iterdir()}


def odd_capture(folder):
    """Unnamed words, an instruction with no address, a wave with no end, and names with folders in them."""
    waves = [Wave(0, 40, instructions=[[0, 6, 2, 6, 1], [8, 3, 0, 4, 0], [16, 2, 0, 4, 2]]), Wave(8, None, cu=2)]
    code = code_rows("k", [("v_nop", "/secret/a.h:3 -> secret/k.hip:9"), ("s_nop 0", "")])
    return write_folder(folder, waves, code, ("(lambda at /secret/k.hip:3)",), shaderdata={0: [[9, 7, 1, 0, 0, 0]]})


@pytest.mark.parametrize("options", [{}, {"redact": True, "range": ":9000", "simd": "0-1"}], ids=str)
def test_the_tables_equal_the_views(session, options):
    runs = capture(session.folder / "runs", dispatch=2), capture(session.folder / "runs", ses=2)
    paths = [DEMO, runs[0], odd_capture(session.folder / "secret")]
    tables = gpu2perfetto.tables(paths, **options)
    assert differences(tables, session.convert(*paths, all=True, **options)) == {}
    assert [view for view, table in tables.items() if not len(table)] == ["att_other_simd"]
    assert ("secret" in str([table.to_pylist() for table in tables.values()])) != bool(options)


def test_small_units_and_row_groups_give_the_same_rows(tmp_path, monkeypatch):
    whole = gpu2perfetto.tables(DEMO, from_="raw")
    monkeypatch.setattr(units, "UNIT_INSTRUCTIONS", 500)
    monkeypatch.setattr(se_reader, "BATCH_INSTRUCTIONS", 300)
    monkeypatch.setattr(se_reader, "SMALL_SE_INSTRUCTIONS", 300)
    monkeypatch.setattr(parquet, "ROWS_PER_GROUP", 1000)
    export(Request.of([DEMO], {"from_": "raw"}), tmp_path)
    assert pq.ParquetFile(tmp_path / "att_instruction.parquet").num_row_groups > 4
    in_units = in_files(tmp_path)
    for view in whole.keys() - {"att_pipe"}:  # a busy period is divided where a unit ends
        assert exported_rows(in_units, view) == exported_rows(whole, view), view


def test_the_files_hold_the_tables_whatever_the_threads(tmp_path):
    paths = DEMO, FIXTURES / "demo-prefetch"
    done = [run("export", *paths, "-o", tmp_path / str(jobs) / "new", "-j", jobs) for jobs in (1, 3)]
    assert "att_wave.parquet" in done[0].stdout
    one, three = ({path.name: path.read_bytes() for path in (tmp_path / jobs / "new").iterdir()} for jobs in "13")
    assert one == three
    files, tables = in_files(tmp_path / "1" / "new"), gpu2perfetto.tables(paths)
    assert {view: table.to_pylist() for view, table in files.items()} == {v: t.to_pylist() for v, t in tables.items()}


def test_a_failure_leaves_what_was_there(tmp_path):
    partial, output = odd_capture(tmp_path / "partial"), tmp_path / "out"
    assert run("export", partial, "-o", output, "--strict").returncode == 1 and not output.exists()
    assert run("export", DEMO, "-o", output).returncode == 0
    before = {path: path.read_bytes() for path in output.iterdir()}
    assert run("export", partial, "-o", output, "--strict").returncode == 1
    assert {path: path.read_bytes() for path in output.iterdir()} == before


def test_it_says_what_is_wrong(tmp_path):
    assert "is not a folder" in run("export", DEMO, "-o", DEMO / "README.md").stderr
    assert (
        "holds no AMD thread trace" in run("export", FIXTURES / "timelines/pytorch.json", "-o", tmp_path / "out").stderr
    )
    program = "import sys; sys.modules['pyarrow'] = None; from gpu2perfetto.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", program, "export", DEMO, "-o", tmp_path], capture_output=True, text=True
    )
    assert done.returncode == 1 and "pip install pyarrow" in done.stderr
