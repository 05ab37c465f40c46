"""Code objects: their symbols, source lines and text. A script stands in for llvm-objdump."""

import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fixtures.builders.elf import HEADER, SECTION, code_object, incomplete_code_object
from gpu2perfetto.common.errors import Gpu2PerfettoError, InputError
from gpu2perfetto.inputs.amd.code import objdump
from gpu2perfetto.inputs.amd.code.dwarf import origins
from gpu2perfetto.inputs.amd.code.elf import CodeObject, Function, is_code_object
from gpu2perfetto.inputs.amd.code.objdump import Disassembler
from gpu2perfetto.inputs.files import File
from tests.harness import FIXTURES

COMPILED = FIXTURES / "code-objects"
INLINED = ["inlined-dwarf4.hsaco", "inlined-dwarf4.o", "inlined-dwarf5.hsaco", "inlined-dwarf5.o"]
TEXT = bytes(range(64))


def opened(path):
    return CodeObject(File(path, path.name, path.name, True, path))


def written(folder, data):
    (folder / "kernel.out").write_bytes(data)
    return opened(folder / "kernel.out")


def with_header(data, **fields):
    return HEADER.build(dict(HEADER.parse(data)) | fields) + data[HEADER.sizeof() :]


def with_section(data, index, **fields):
    at = HEADER.parse(data).e_shoff + index * SECTION.sizeof()
    return data[:at] + SECTION.build(dict(SECTION.parse(data[at:])) | fields) + data[at + SECTION.sizeof() :]


def ask_everything(code):
    for entry in code.kernel_entries:
        function = code.function_at(entry)
        code.resources(function.symbol if function else "")
        code.code_at(entry)
        origins(code, range(entry, entry + 64, 4))
    code.section(".sqtt_funcmap")


def test_code_objects_are_told_by_their_header():
    whole = code_object(TEXT)
    assert is_code_object(whole)
    assert is_code_object(incomplete_code_object(TEXT))
    for other in (with_header(whole, e_machine=62), whole[:40], bytes(200), incomplete_code_object(TEXT, magic=False)):
        assert not is_code_object(other)


def test_header_and_sections(tmp_path):
    code = written(tmp_path, code_object(TEXT, target="gfx1201", address=0x2000, sections={".sqtt_funcmap": b"map"}))
    assert (code.target, code.span) == ("gfx1201", 0x2040)
    assert (code.section(".sqtt_funcmap"), code.section(".absent")) == (b"map", None)


def test_functions_hold_their_addresses(tmp_path):
    functions = {"sized": (0x1008, 16), "inside": (0x100C, 0), "unsized": (0x1020, 0), "last": (0x1030, 0)}
    code = written(tmp_path, code_object(TEXT, functions=functions))
    assert code.function_at(0x1014) == Function("sized", 0x1008, 16)
    assert code.function_at(0x102C) == Function("unsized", 0x1020, 0)
    assert [code.function_at(address) for address in (0, 0x1004, 0x1040, 2**64)] == [None] * 4
    assert code.code_at(0x1014) == (0x1008, TEXT[8:24])
    assert code.code_at(0x102C) == (0x1020, TEXT[32:48])
    assert code.code_at(0x103C) == (0x1030, TEXT[48:])
    assert code.code_at(0x1004) == (0x1000, TEXT)
    assert code.code_at(0x1040) is None


def test_padding_after_a_function_is_not_in_it(tmp_path):
    code = written(tmp_path, code_object(TEXT, functions={"alias": (0x1000, 0), "kernel": (0x1000, 8)}))
    assert (code.function_at(0x1004).symbol, code.function_at(0x1008)) == ("kernel", None)


@pytest.mark.parametrize(
    ("target", "properties", "vgprs", "sgprs"),
    [("gfx908", 0, 16, 48), ("gfx950", 0, 32, 48), ("gfx1100", 0, 16, 128), ("gfx1100", 0x400, 32, 128)],
)
def test_resources_come_from_the_descriptor(tmp_path, target, properties, vgprs, sgprs):
    descriptor = {
        "group_segment_fixed_size": 4096,
        "private_segment_fixed_size": 24,
        "compute_pgm_rsrc1": 0x00AF0103,  # four blocks of VGPRs and five of SGPRs
        "kernel_code_properties": properties,
    }
    functions = {"helper": (0x1000, 16), "kernel": (0x1010, 16)}
    code = written(tmp_path, code_object(TEXT, target=target, functions=functions, descriptors={"kernel": descriptor}))
    resources = code.resources("kernel")
    assert resources.pop("wave_size", None) == (64 if (target, properties) == ("gfx1100", 0) else None)
    assert resources == {"vgprs": vgprs, "sgprs": sgprs, "lds_bytes": 4096, "scratch_bytes": 24}
    assert code.resources("helper") == {}
    assert code.kernel_entries == [0x1010]


@pytest.mark.parametrize("magic", [True, False])
def test_incomplete_files_give_their_code(tmp_path, magic):
    code = written(tmp_path, incomplete_code_object(TEXT, magic=magic))
    assert (code.target, code.kernel_entries, code.function_at(0x104)) == (None, [0x100], None)
    assert code.code_at(0x104) == (0x100, TEXT)
    assert origins(code, [0x100]) == {}


WHOLE = code_object(TEXT, functions={"kernel": (0x1000, 64)})


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"#!/bin/sh\n" * 20, "is not an AMDGPU code object"),
        (WHOLE[:-10], "the section table ends at byte"),
        (with_header(WHOLE, e_shoff=0), "has no section table"),
        (with_header(WHOLE, e_shoff=2**64 - 1), "the section table ends at byte"),
        (with_header(WHOLE, e_shstrndx=99), "the section names are in section 99"),
        (with_section(with_header(WHOLE, e_shnum=0), 0, sh_size=2**50), "the section table ends at byte"),
        (with_section(WHOLE, 1, sh_offset=2**40), "what is loaded at 0x1000 ends at byte"),
        (with_section(WHOLE, 1, sh_addr=2**63), "impossible address"),
        (with_section(WHOLE, 4, sh_size=2**45), "section 4 ends at byte"),
        (with_section(WHOLE, 4, sh_link=99), "the symbol names are in section 99"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_named(tmp_path, data, cause):
    with pytest.raises(InputError, match=f"kernel.out: .*{cause}"):
        ask_everything(written(tmp_path, data))


@settings(max_examples=150)
@given(st.sampled_from(INLINED), st.randoms(use_true_random=False))
def test_any_damage_is_an_input_error_or_harmless(tmp_path, name, random):
    data = bytearray((COMPILED / name).read_bytes())
    for _ in range(20):
        data[random.randrange(len(data))] = random.randrange(256)
    try:
        ask_everything(written(tmp_path, data))
    except InputError as error:
        assert error.file == "kernel.out"


@pytest.mark.parametrize("name", INLINED)
def test_compiled_kernels_have_names_resources_and_inline_chains(name):
    code = opened(COMPILED / name)
    transform, clear = code.kernel_entries
    assert [code.function_at(entry).symbol for entry in (transform, clear)] == ["transform", "clear"]
    assert code.resources("clear") == {"vgprs": 8, "sgprs": 16, "lds_bytes": 0, "scratch_bytes": 0}
    square_root, sine, end = transform + 0x1C, transform + 0x20, clear + 0x1C
    assert code.code_at(end)[1].endswith(bytes.fromhex("000081bf"))
    assert {pc: origin.source for pc, origin in origins(code, [end, square_root, sine, 2**40]).items()} == {
        square_root: "/src/./steps/steps.h:2 -> /src/./steps/steps.h:6 -> /src/inlined.cl:6 -> /src/inlined.cl:4",
        sine: "/src/./steps/steps.h:7 -> /src/inlined.cl:6 -> /src/inlined.cl:4",
        end: "/src/inlined.cl:11",
    }


def test_broken_debug_information_is_an_input_error(tmp_path):
    code = written(tmp_path, code_object(TEXT, sections={".debug_info": b"\x40\0\0\0\x04", ".debug_line": b"\x01"}))
    with pytest.raises(InputError, match=r"kernel\.out: has damaged debug information"):
        origins(code, [0x1000])


# Prints the words themselves as text, after its own name and the chip. A word that starts with AA opens an
# instruction of two words, and one that starts with EE is rejected.
FAKE_OBJDUMP = """#!{python} -S
import struct, sys
name, version, behaviour = {name!r}, {version}, {behaviour!r}
if "--version" in sys.argv:
    sys.exit(print(f"LLVM version {{version}}.0.0"))
chip = sys.argv[-2].removeprefix("--mcpu=")
if behaviour == "crashes":
    sys.exit(139)
if behaviour == "hangs":
    import time; time.sleep(60)
if behaviour == "complains":
    print(f"'{{chip}}' is not a recognized processor for this target (ignoring processor)", file=sys.stderr)
data = open(sys.argv[-1], "rb").read()
offset, size = struct.unpack_from("<QQ", data, 64 + 64 + 24)
words = [f"{{word:08X}}" for word in struct.unpack_from(f"<{{size // 4}}I", data, offset)]
at = 0
while at < len(words):
    own = " ".join(words[at : at + 1 + (words[at].startswith("AA") and behaviour != "misreads")])
    text = f".long 0x{{own}}" if own.startswith("EE") else f"{{name}}  {{chip}} {{own}}"
    print(f"\\t{{text:60}}// {{4 * at:012X}}: {{own}} <.text+0x4>")
    at += len(own.split())
"""
INSTRUCTIONS = {0x1000: "00000001", 0x1004: "EE000002 AA000003", 0x100C: "AA000004 00000005", 0x1014: "00000001"}
LENGTHS = {address: 4 * len(words.split()) for address, words in INSTRUCTIONS.items()}
CODE = b"".join(bytes.fromhex(word)[::-1] for word in " ".join(INSTRUCTIONS.values()).split())


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts fake programs on a machine that has no others."""
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.delenv("ROCM_PATH", raising=False)
    monkeypatch.setattr(objdump, "_ROCM_PARENT", tmp_path / "opt")

    def install(place, name, behaviour="works", version=0):
        path = tmp_path / place
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(FAKE_OBJDUMP.format(python=sys.executable, name=name, version=version, behaviour=behaviour))
        path.chmod(0o755)
        return str(path)

    return install


def text_of(folder, named=None, spans=((0x1000, 0x1018),)):
    return Disassembler(named).text(written(folder, code_object(CODE)), None, 9, spans, LENGTHS)


def chosen(folder):
    return text_of(folder)[0x1000].split()[0]


def test_a_rejected_instruction_has_no_text_and_spoils_no_other(tmp_path, install):
    assert text_of(tmp_path, install("own/objdump", "own")) == {
        0x1000: "own gfx942 00000001",
        0x100C: "own gfx942 AA000004 00000005",
        0x1014: "own gfx942 00000001",
    }


def test_only_the_spans_are_disassembled(tmp_path, install):
    assert list(text_of(tmp_path, install("own/objdump", "own"), [(0x100C, 0x1014)])) == [0x100C]


def test_rocm_comes_first_and_then_the_newest_on_path(tmp_path, install, monkeypatch):
    assert text_of(tmp_path) is None
    install("bin/llvm-objdump-9", "nine")
    install("bin/llvm-objdump-20", "twenty")
    install("bin/llvm-objdump", "plain", version=14)
    assert chosen(tmp_path) == "twenty"
    install("bin/llvm-objdump", "plain", version=21)
    assert chosen(tmp_path) == "plain"
    install("opt/rocm-7.2.0/llvm/bin/llvm-objdump", "older")
    install("opt/rocm-7.13.0/llvm/bin/llvm-objdump", "newer")
    assert chosen(tmp_path) == "newer"
    install("elsewhere/llvm/bin/llvm-objdump", "set")
    monkeypatch.setenv("ROCM_PATH", str(tmp_path / "elsewhere"))
    assert chosen(tmp_path) == "set"


@pytest.mark.parametrize("behaviour", ["misreads", "complains", "crashes"])
def test_a_program_that_does_not_know_the_chip_is_passed_over(tmp_path, install, behaviour):
    old = install("opt/rocm/llvm/bin/llvm-objdump", "old", behaviour)
    assert text_of(tmp_path) is None
    install("bin/llvm-objdump-22", "new")
    assert chosen(tmp_path) == "new"
    assert text_of(tmp_path, old) is None


def test_a_program_that_hangs_is_given_up(tmp_path, install, monkeypatch):
    monkeypatch.setattr(objdump, "_TIMEOUT_SECONDS", 0.2)
    assert text_of(tmp_path, install("own/objdump", "own", "hangs")) is None


def test_a_named_program_that_cannot_run_is_an_error(tmp_path, install):
    broken = install("own/objdump", "own")
    Path(broken).write_bytes(b"\0")
    for named in (broken, str(tmp_path / "absent")):
        with pytest.raises(Gpu2PerfettoError, match=f"{named}: the disassembler cannot be run"):
            text_of(tmp_path, named)


@pytest.mark.parametrize(("target", "chip"), [("gfx1151", "gfx1151"), ("gfx11", "gfx1100"), (None, "gfx1100")])
def test_an_incomplete_file_is_disassembled_for_the_given_chip(tmp_path, install, target, chip):
    code = written(tmp_path, incomplete_code_object(CODE, address=0x1000))
    texts = Disassembler(install("own/objdump", "own")).text(code, target, 11, [(0x1000, 0x1004)], LENGTHS)
    assert texts == {0x1000: f"own {chip} 00000001"}
