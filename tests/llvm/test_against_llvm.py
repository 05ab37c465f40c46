"""The built-in decoder, source lines and text against real LLVM. Needs llvm-22, clang-22 and lld-22."""

import json
import subprocess
from pathlib import Path

import pytest

from benchmarks.isa_against_llvm import Tally, compare, generation_of, listed
from fixtures.builders.elf import code_object, incomplete_code_object
from gpu2perfetto.inputs.amd.code import isa
from gpu2perfetto.inputs.amd.code.dwarf import origins
from gpu2perfetto.inputs.amd.code.elf import CodeObject
from gpu2perfetto.inputs.amd.code.objdump import Disassembler
from gpu2perfetto.inputs.files import File

OBJDUMP = "llvm-objdump-22"
SOURCE = Path(__file__).with_name("kernels.cl")
LITERAL, NOP = 255, 0xBF800000
CHIPS = ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1200", "gfx1250"]


def run(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def compiled(folder, chip, *flags):
    unlinked, linked = folder / "kernels.o", folder / "kernels.hsaco"
    target = "--target=amdgcn-amd-amdhsa", f"-mcpu={chip}", "-nogpulib"
    run("clang-22", *target, "-cl-std=CL2.0", "-O2", *flags, "-c", SOURCE, "-o", unlinked)
    run("ld.lld-22", "-shared", unlinked, "-o", linked)
    return linked


def opened(path):
    return CodeObject(File(path, path.name, path.name, True, path))


def lengths_of(start, code, generation):
    lengths, at = {}, 0
    while at < len(code):
        lengths[start + at] = isa.decode(code, at, generation).length
        at += lengths[start + at]
    return lengths


def text_of(path, address, generation):
    code = opened(path)
    start, data = code.code_at(address)
    spans, lengths = [(start, start + len(data))], lengths_of(start, data, generation)
    return lengths, Disassembler(OBJDUMP).text(code, None, generation, spans, lengths)


def words(*values):
    return b"".join(value.to_bytes(4, "little") for value in values)


@pytest.mark.parametrize("chip", CHIPS)
def test_compiled_kernels(tmp_path, chip):
    path, tally = compiled(tmp_path, chip), Tally()
    compare(path, OBJDUMP, tally)
    assert tally.compared > 500
    assert (tally.rejected, tally.differences) == (0, [])
    expected, code = {address: text for address, text, _ in listed(path, OBJDUMP)}, opened(path)
    assert code.target == chip
    assert {"reduce", "mixed"} <= {code.function_at(entry).symbol for entry in code.kernel_entries}
    for entry in code.kernel_entries:
        lengths, texts = text_of(path, entry, generation_of(chip))
        assert texts == {address: " ".join(expected[address].split()) for address in lengths}


@pytest.mark.parametrize("chip", CHIPS)
def test_every_scalar_and_short_vector_opcode(tmp_path, chip):
    """Each is followed by s_nop for a constant to take. LLVM can crash on a literal where none is allowed."""
    with_register = [
        *(0xBF800000 | opcode << 16 for opcode in range(128)),  # SOPP
        *(0xBE800000 | opcode << 8 for opcode in range(256)),  # SOP1
        *(0xB0000000 | opcode << 23 for opcode in range(29)),  # SOPK
    ]
    with_either = [
        *(0xBF000000 | opcode << 16 for opcode in range(128)),  # SOPC
        *(0x80000000 | opcode << 23 for opcode in range(96)),  # SOP2
        *(opcode << 25 for opcode in range(63)),  # VOP2
    ]
    opcodes = [*with_register, *with_either, *(opcode | LITERAL for opcode in with_either)]
    path, tally = tmp_path / "opcodes.out", Tally()
    text = b"".join(words(opcode, NOP, NOP) for opcode in opcodes)
    path.write_bytes(code_object(text, target=chip))
    compare(path, OBJDUMP, tally)
    assert tally.compared > 2 * len(opcodes)
    assert tally.differences == []


@pytest.mark.parametrize("chip", CHIPS)
def test_resources_cover_what_the_compiler_used(tmp_path, chip):
    path = compiled(tmp_path, chip)
    symbols = [line.split() for line in run("llvm-nm-22", path).splitlines()]
    used = next(int(value, 16) for value, _, name in symbols if name == "reduce.num_vgpr")
    resources = opened(path).resources("reduce")
    assert used <= resources["vgprs"] < used + 16
    assert resources["lds_bytes"] == 1024


@pytest.mark.parametrize("flags", [["-gdwarf-4"], ["-gdwarf-5"], ["-gdwarf-5", "-ffunction-sections"], ["-g1"]])
def test_source_lines_are_the_symbolizers(tmp_path, flags):
    path = compiled(tmp_path, "gfx942", *flags)
    addresses = [address for address, _, _ in listed(path, OBJDUMP)]
    answers = json.loads(run("llvm-symbolizer-22", "--output-style=JSON", f"--obj={path}", *map(hex, addresses)))
    expected = {
        address: " -> ".join(f"{frame['FileName']}:{frame['Line']}" for frame in answer["Symbol"] if frame["Line"])
        for address, answer in zip(addresses, answers, strict=True)
        if answer["Symbol"][0]["Line"]
    }
    lines = {address: origin.source for address, origin in origins(opened(path), addresses).items()}
    assert any(chain.count(" -> ") >= 2 for chain in expected.values())
    assert {address: lines.get(address) for address in expected} == expected


def test_branches_show_numbers_where_the_file_has_labels(tmp_path):
    source, path = tmp_path / "loop.s", tmp_path / "loop.o"
    source.write_text("again:\n s_nop 0\n s_cbranch_scc1 again\n s_endpgm\n")
    run("llvm-mc-22", "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-filetype=obj", source, "-o", path)
    assert text_of(path, 0, 9)[1] == {0: "s_nop 0", 4: "s_cbranch_scc1 65534", 8: "s_endpgm"}


def test_an_incomplete_file_with_an_instruction_that_llvm_rejects(tmp_path):
    """The second word of the rejected one would take the next instruction as its literal."""
    path = tmp_path / "kernel.elf"
    path.write_bytes(incomplete_code_object(words(0xD8D80000, 0x7E0002FF, 0xBF800001, 0xBFB00000), magic=False))
    assert text_of(path, 0x100, 11)[1] == {0x108: "s_nop 1", 0x10C: "s_endpgm"}
