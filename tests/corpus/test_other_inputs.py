"""Real SmartPerf containers and Intel statistics, from the folder that GPU2PERFETTO_CORPUS names."""

import json
import os
from pathlib import Path

import pytest

import gpu2perfetto
from gpu2perfetto.common.errors import Gpu2PerfettoError
from gpu2perfetto.inputs.files import File
from gpu2perfetto.inputs.smartperf.container import Container
from gpu2perfetto.inputs.smartperf.layout import HEADER

CORPUS = Path(os.environ["GPU2PERFETTO_CORPUS"])
CONTAINERS = {
    "Mmap.htrace": "nativehook",
    "hiprofiler_data_ability.htrace": "cpu-plugin",
    "pbreader_ffrt.htrace": "ffrt-profiler",
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_containers_are_parsed_to_the_end(name):
    path = CORPUS / "smartperf" / name
    container = Container(File(path, name, name, True, path))
    assert list(container.messages(())) == []
    assert container.problems == []
    assert 2 * container.held.total() == HEADER.parse_file(path).segments


@pytest.mark.parametrize(
    ("name", "holds"), [*CONTAINERS.items(), ("zlib.htrace", "ftrace text"), ("htrace.zip", "ftrace text")]
)
def test_they_are_refused_naming_what_they_hold(tmp_path, name, holds):
    with pytest.raises(Gpu2PerfettoError, match=f"{name}.* holds .*{holds}"):
        gpu2perfetto.convert(CORPUS / "smartperf" / name, output=tmp_path / "out.pftrace")


@pytest.mark.parametrize("folder", sorted(p for p in (CORPUS / "intel").iterdir() if p.is_dir()), ids=lambda p: p.name)
def test_visa_kernel_equals_the_files(session, folder):
    trace = session.convert(folder)
    paths = list(folder.glob("*.stats.json"))
    assert trace.value("select count(*) from visa_kernel") == len(paths)
    for path in paths:
        (fields,) = json.loads(path.read_text())
        own = f"from visa_kernel where file glob '*{path.name}'"
        assert trace.rows(f"select {', '.join(fields)} {own}") == [tuple(fields.values())]
        keys = trace.column(f"select key from visa_statistic where slice_id = (select slice_id {own})")
        assert {*keys, "name"} == fields.keys()
        ((simd, retry),) = trace.rows(f"select simd, retry {own}")
        assert path.name[23:].startswith(f"{f'_{retry}' if retry else ''}_simd{simd}_")
    assert trace.column("select distinct sum(kept) from visa_kernel group by name") == [1]
    assert not [problem for problem in trace.result.problems if problem.kind != "kept_assumed"]
