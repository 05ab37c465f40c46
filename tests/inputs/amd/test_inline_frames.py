"""Inline chains get their functions' names from DWARF, whether the chains come from there or from a code.json."""

import pytest

from gpu2perfetto.inputs.amd.code.code_json import CodeJson
from gpu2perfetto.inputs.amd.code.inline_frames import with_inline_frames
from gpu2perfetto.inputs.amd.code.library import Library
from gpu2perfetto.inputs.amd.code.program import Sources, build_program
from gpu2perfetto.inputs.files import file_at
from gpu2perfetto.model.code import Code
from tests.harness import FIXTURES


@pytest.mark.parametrize("name", ["inlined-dwarf4.hsaco", "inlined-dwarf5.hsaco", "inlined-dwarf5.o"])
def test_each_place_of_a_chain_has_its_function(name):
    library = Library({1: file_at(FIXTURES / "code-objects" / name)}, [])
    entry = library.get(1).kernel_entries[0]
    rows = build_program([(1, entry)], Sources(9, "gfx942", library, CodeJson(), {}, None)).code.rows
    square_root, sine = (row for row in rows if row.pc in (entry + 0x1C, entry + 0x20))
    assert square_root.frames == ("root", "wave_shape", "transform", "transform")
    assert sine.frames == ("wave_shape", "transform", "transform")

    listed = [square_root._replace(frames=()), sine._replace(frames=(), source="other.h:7 -> other.cl:9")]
    assert [row.frames for row in with_inline_frames(Code.of(listed), library).rows] == [square_root.frames, ()]
