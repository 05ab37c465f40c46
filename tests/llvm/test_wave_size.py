"""The same bytes name other registers in a wave64, so each function is disassembled at its own wave size."""

import msgspec
import pytest

from fixtures.builders.elf import code_object
from gpu2perfetto.inputs.amd.code.elf import CodeObject
from gpu2perfetto.inputs.amd.code.objdump import Disassembler
from gpu2perfetto.inputs.amd.code.pipeline_note import METADATA_NOTE, NOTE
from gpu2perfetto.inputs.files import file_at

COMPARE = bytes.fromhex("0003947c")
WAVE_SIZES = {"v_cmp_eq_u32_e32 vcc_lo, v0, v1": 32, "v_cmp_eq_u32_e32 vcc, v0, v1": 64}


def wave_sizes(folder, symbols, **contents):
    """As which wave size each of these adjacent functions, of one instruction, is printed."""
    functions = {symbol: (0x1000 + 4 * number, 4) for number, symbol in enumerate(symbols)}
    path = folder / "code.out"
    path.write_bytes(code_object(COMPARE * len(symbols), target="gfx1100", functions=functions, **contents))
    lengths = dict(functions.values())
    spans = [(0x1000, 0x1000 + 4 * len(symbols))]
    texts = Disassembler("llvm-objdump-22").text(CodeObject(file_at(path)), None, 11, spans, lengths)
    return [WAVE_SIZES[texts[address]] for address in lengths]


@pytest.mark.parametrize(("sizes", "of_called"), [((32, 64), 32), ((64, 64), 64), ((32, 32), 32)])
def test_a_kernel_has_the_size_in_its_descriptor(tmp_path, sizes, of_called):
    descriptors = {f"k{n}": {"kernel_code_properties": 0x400 if size == 32 else 0} for n, size in enumerate(sizes)}
    assert wave_sizes(tmp_path, ["k0", "k1", "called"], descriptors=descriptors) == [*sizes, of_called]


@pytest.mark.parametrize("padding", [b"", b"\x00", b"\x7f\xc1\x91"])
def test_a_shader_has_the_size_of_its_stage(tmp_path, padding):
    stages = {".cs": {".wavefront_size": 64}, ".ps": {".wavefront_size": 32}}
    value = msgspec.msgpack.encode({"amdpal.pipelines": [{".hardware_stages": stages, ".registers": {1: 0}}]}) + padding
    note = NOTE.build({"name_bytes": 7, "value_bytes": len(value), "type": METADATA_NOTE}) + b"AMDGPU\0\0" + value
    assert wave_sizes(tmp_path, ["_amdgpu_cs_main", "_amdgpu_ps_main"], sections={".note": note}) == [64, 32]
