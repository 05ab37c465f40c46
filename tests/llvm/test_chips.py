"""The table of chips and the wait rules against LLVM 22."""

import re
import subprocess

import pytest

from gpu2perfetto.analysis.occupancy import limits_on
from gpu2perfetto.inputs.amd.code.elf import CodeObject
from gpu2perfetto.inputs.files import file_at
from gpu2perfetto.model.assembly import Statement
from gpu2perfetto.model.chips import CHIPS, chips_running
from gpu2perfetto.model.wait_rules import Counter, rule_of

OLDER, NEWER = ("gfx940", "gfx941"), ("gfx1154", "gfx1170", "gfx1171", "gfx1172", "gfx11-7-generic", "gfx12-5-generic")
NOT_IN_LLVM = (*OLDER, *NEWER)
TARGETS = [
    (name, wave_size)
    for name, chip in CHIPS.items()
    for wave_size in {chip.wave_size, 64 if chip.has_wave64 else 32}
    if name not in NOT_IN_LLVM
]
# VGPRs, SGPRs, bytes of LDS, and work-items in a workgroup.
KERNELS = [
    *((vgprs, 8, 0, 256) for vgprs in (8, 25, 33, 49, 65, 72, 85, 97, 121, 128, 129, 169, 200, 256)),
    *((8, sgprs, 0, 256) for sgprs in (74, 78, 84, 94, 100)),
    *((8, 8, 0, size) for size in (32, 64, 96, 128, 192, 320, 576, 768, 1024)),
    *((8, 8, lds, size) for lds in (4096, 13100, 21800, 32768, 65536) for size in (64, 192, 256, 1024)),
]


def llvm(*command, text=""):
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False)


def module(kernels):
    lines = ['target triple = "amdgcn-amd-amdhsa"']
    for n, (vgprs, sgprs, lds, size) in enumerate(kernels):
        lines += [
            f"@lds{n} = internal addrspace(3) global [{lds} x i8] undef",
            f'define amdgpu_kernel void @k{n}() "amdgpu-flat-work-group-size"="{size},{size}" {{',
            f'call void asm sideeffect "", "~{{v{vgprs - 1}}},~{{s{sgprs - 1}}}"()',
            f"store volatile i8 0, ptr addrspace(3) @lds{n}" if lds else "",
            "ret void }",
        ]
    return "\n".join(lines)


def test_the_table_has_every_chip_from_gfx9_on():
    listed = llvm("llc-22", "-march=amdgcn", "-mcpu=help")
    names = re.findall(r"^  (gfx(?:9|1\d)\S*) +- Select the", listed.stdout + listed.stderr, re.MULTILINE)
    assert set(names) == CHIPS.keys() - set(NOT_IN_LLVM)


@pytest.mark.parametrize(("name", "wave_size"), TARGETS)
def test_occupancy_is_the_compilers(tmp_path, name, wave_size):
    """All but the SGPRs come from the kernel's descriptor, which has them only as the hardware rounds them."""
    kernels = [*KERNELS, *([(8, 8, 160 * 1024, 256)] if CHIPS[name].lds_bytes >= 160 * 1024 else [])]
    target = f"-mcpu={name}", f"-mattr=+wavefrontsize{wave_size}"
    assembly = llvm("llc-22", *target, "-o", "-", text=module(kernels)).stdout
    llvm("llc-22", *target, "-filetype=obj", "-o", tmp_path / "k.o", text=module(kernels))
    code_object = CodeObject(file_at(tmp_path / "k.o"))
    assert code_object.target == name
    expected, sgprs = (map(int, re.findall(rf"; {key}: (\d+)", assembly)) for key in ("Occupancy", "TotalNumSgprs"))
    got = {}
    for n, (kernel, used) in enumerate(zip(kernels, sgprs, strict=True)):
        resources = code_object.resources(f"k{n}") | {"sgprs": used, "workgroup_size": kernel[-1]}
        got[kernel] = min(limits_on(CHIPS[name], resources).values())
    assert got == dict(zip(kernels, expected, strict=True))


TELLING = [
    "v_mfma_f32_16x16x128_f8f6f4 v[0:3], v[4:11], v[4:11], v[0:3]",
    "v_mfma_f32_16x16x32_bf16 v[0:3], v[4:7], v[4:7], v[0:3]",
    "v_mfma_f32_32x32x16_f16 v[0:15], v[20:23], v[20:23], v[0:15]",
    "v_mfma_i32_16x16x64_i8 v[0:3], v[4:7], v[4:7], v[0:3]",
    "v_mfma_f32_16x16x32_fp8_fp8 v[0:3], v[4:5], v[4:5], v[0:3]",
    "v_mfma_f32_16x16x16_bf16 v[0:3], v[4:5], v[4:5], v[0:3]",
    "v_mfma_f32_16x16x8_xf32 v[0:3], v[4:5], v[4:5], v[0:3]",
    "v_smfmac_f32_16x16x32_f16 v[0:3], v[4:5], v[8:11], v6",
    "v_bitop3_b32 v0, v1, v2, v3",
    "v_permlane32_swap_b32 v0, v1",
    "v_cvt_scalef32_f32_fp8 v0, v1, v2",
    "v_cvt_pk_bf16_f32 v0, v1, v2",
    "v_cvt_pk_f16_f32 v0, v1, v2",
    "v_prng_b32 v0, v1",
    "v_maximum3_f32 v0, v1, v2, v3",
    "ds_read_b64_tr_b16 v[0:1], v2",
    "global_load_lds_dwordx4 v[0:1], off",
    "v_lshl_add_u64 v[0:1], v[2:3], 0, v[4:5]",
    "v_mov_b64 v[0:1], v[2:3]",
    "buffer_inv sc1",
    "v_pk_fma_f32 v[0:1], v[2:3], v[4:5], v[6:7]",
    "v_add_f32 v0, v1, v2",
]


def test_instructions_leave_the_chips_that_have_them():
    having = {text: set() for text in TELLING}
    for name in ("gfx90a", "gfx942", "gfx950"):
        errors = llvm("llvm-mc-22", "-triple=amdgcn", f"-mcpu={name}", text="\n".join(TELLING)).stderr
        rejected = {int(line) for line in re.findall(r"<stdin>:(\d+):\d+: error", errors)}
        for line, text in enumerate(TELLING, 1):
            having[text] |= set() if line in rejected else {name}
    assert {text: {chip.name for chip in chips_running("gfx9", text.split()[:1])} for text in TELLING} == having


# A value that is used makes the compiler wait for the counter of whatever gave it.
RESULTS = [
    "load volatile float, ptr addrspace(1) %global",
    "load volatile float, ptr addrspace(3) %lds",
    "call float @llvm.amdgcn.s.buffer.load.f32(<4 x i32> %buffer, i32 0, i32 0)",
    "call float @llvm.amdgcn.image.load.1d.f32.i32(i32 1, i32 %x, <8 x i32> %image, i32 0, i32 0)",
    "call float @llvm.amdgcn.image.sample.lz.1d.f32.f32(i32 1, float %y, <8 x i32> %image, <4 x i32> %buffer, i1 0,"
    " i32 0, i32 0)",
    'atomicrmw xchg ptr addrspace(1) %global, float %y syncscope("wavefront") monotonic',
]
ARGUMENTS = "<8 x i32> inreg %image, <4 x i32> inreg %buffer, ptr addrspace(1) %global, ptr addrspace(3) %lds, i32 %x"
# A release makes it wait for an atomic that returns nothing.
UNUSED_ATOMIC = """%old = atomicrmw add ptr addrspace(1) %global, i32 %x syncscope("wavefront") monotonic
    fence syncscope("workgroup") release"""


@pytest.mark.parametrize("name", ["gfx906", "gfx1030", "gfx1100", "gfx1200"])
def test_the_compiler_waits_for_the_counter_that_an_instruction_joins(name):
    bodies = [f"%v = {result}\n %w = fmul float %v, %v\n ret float %w" for result in RESULTS]
    bodies += [f"{UNUSED_ATOMIC}\n ret float %y"] if name != "gfx906" else []
    source = "\n".join(f"define amdgpu_ps float @f{n}({ARGUMENTS}, float %y) {{\n{b} }}" for n, b in enumerate(bodies))
    compiled = llvm("llc-22", "-mtriple=amdgcn-amd-amdpal", f"-mcpu={name}", "-o", "-", text=source)
    functions = re.findall(r"^f\d+:(.*?)^\.Lfunc_end", compiled.stdout, re.DOTALL | re.MULTILINE)
    assert len(functions) == len(bodies), compiled.stderr
    for function in functions:
        rules = [rule_of(Statement(line.strip()), CHIPS[name].generation) for line in function.splitlines()]
        memory, *waits = (rule for rule in rules if rule.role)
        assert (Counter(memory.counter), 0) in [limit for wait in waits for limit in wait.limits], function
