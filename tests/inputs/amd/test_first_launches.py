"""A stream's first launch is found wherever it stands, though at first only a little is read."""

import pytest

from fixtures.builders.streams import Gfx9Stream, RdnaStream
from gpu2perfetto.inputs.amd.sqtt import stream
from gpu2perfetto.inputs.files import file_at


@pytest.mark.parametrize("builder", [Gfx9Stream, RdnaStream])
@pytest.mark.parametrize("writes_before", [0, 2600, 6000])
def test_the_first_launch_is_that_of_the_whole_stream(tmp_path, builder, writes_before):
    built = builder()
    for _ in range(writes_before):
        built.userdata(0)
    built.at(400).program(0x7F00).launch().at(800)
    for _ in range(6000 - writes_before):
        built.userdata(0)
    built.program(0x8000).launch()
    (path := tmp_path / "se0.att").write_bytes(bytes(built))
    first, every = stream.first_launches(file_at(path)), stream.survey(file_at(path)).records.launches.drain()
    assert path.stat().st_size > stream.FIRST_PART_BYTES and every["address"].tolist() == [0x7F00, 0x8000]
    assert {name: column[0] for name, column in first.items()} == {name: column[0] for name, column in every.items()}
