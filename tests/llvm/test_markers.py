"""Marked kernels from source: compiled with the manual's macros, and traced by stepping through LLVM's listing."""

import re
import subprocess
from collections import Counter

import pytest

from fixtures.builders.streams import Gfx9Stream, RdnaStream
from gpu2perfetto.inputs.amd.sqtt.gfx9_tokens import Issue
from gpu2perfetto.model.se_trace import Category
from tests.harness import ROOT
from tests.model import Decoded, table
from tests.test_docs import blocks

CHIPS = {"gfx942": "gfx9", "gfx950": "gfx9", "gfx1100": "gfx11", "gfx1201": "gfx12"}
BASE, TRIPS, MARKER_STALL = 0x7F0000000000, 3, 40
MACROS = dict(blocks(ROOT / "docs/markers.md"))["c"]
KERNEL = '__attribute__((amdgpu_kernel, visibility("protected"))) void'
TILES = """tiles(float *out, const float *in, int n) {
  int lane = __builtin_amdgcn_workitem_id_x();
  float sum = 0;
  SCOPE_ENTER("all tiles");
#pragma nounroll
  for (int k = 0; k < n; k++) {
    SCOPE_ENTER("load");
    float value = in[lane + 256 * k];
    SCOPE_EXIT();
    __builtin_amdgcn_s_barrier();
    SCOPE_ENTER("compute"); sum = sum * value + value * value; SCOPE_EXIT(); SCOPE_ENTER("pause"); SCOPE_EXIT();
  }
  out[lane] = sum;
  SCOPE_EXIT();
}"""
TILES_SCOPES = [("all tiles", 0), *[("load", 1), ("compute", 1), ("pause", 1)] * TRIPS]

# The op of an instruction on gfx9 and on RDNA, by the first prefix that fits. None is an immediate.
OPS = [
    (("s_waitcnt", "s_wait_", "s_nop", "s_clause", "s_set_inst"), None, None),
    (("s_ttracedata", "s_sendmsg", "s_endpgm"), 15, 9),
    (("s_barrier_signal",), None, 122),
    (("s_barrier",), 15, 19),
    (("s_swappc", "s_setpc"), 7, 5),
    (("s_load",), 0, 1),
    (("s_",), 1, 0),
    (("global_", "flat_"), 14, 33),
    (("v_",), 5, 10),
]
TAKEN, NOT_TAKEN = (12, 3), (13, 4)
LISTED = re.compile(r"^\t(.*?) *// ([0-9A-F]+):((?: [0-9A-F]{8})+)", re.MULTILINE)
SYMBOL = re.compile(r"^([0-9a-f]+) <(\w+)>:", re.MULTILINE)


def run(*command, text=None):
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def linked(folder, chip, *modules, hip=False):
    as_hip = ["-xhip", f"--offload-arch={chip}", "--cuda-device-only", "--no-gpu-bundle-output", "-nogpuinc"]
    as_c = ["-xc", "--target=amdgcn-amd-amdhsa", f"-mcpu={chip}", "-fvisibility=hidden", "-c"]
    path = folder / f"1_{chip}_code_object_id_1.out"
    outputs = [path] if hip else [folder.parent / f"{folder.name}-{number}.o" for number in range(len(modules))]
    for module, output in zip(modules, outputs, strict=True):
        flags = as_hip if hip else as_c
        run("clang-22", *flags, "-nogpulib", "-O2", "-Wall", "-", "-o", output, text=MACROS + module)
    if not hip:
        run("ld.lld-22", "-shared", *outputs, "-o", path)
    return path


def executed(path, kernel):
    """Gives (pc, text, next pc) as a wave would run them: loops repeat, and every call goes to `helper`."""
    listing = run("llvm-objdump-22", "-d", path)
    code = {int(pc, 16): (text, words.split()) for text, pc, words in LISTED.findall(listing)}
    symbols = {name: int(pc, 16) for pc, name in SYMBOL.findall(listing)}
    pc, passes, back, text = symbols[kernel], Counter(), None, ""
    while text != "s_endpgm":
        text, words = code[pc]
        following = pc + 4 * len(words)
        passes[pc] += 1
        assert passes[pc] <= TRIPS
        if text.startswith(("s_branch", "s_cbranch")):
            offset = int.from_bytes(bytes.fromhex(words[0][4:]), signed=True)
            if text.startswith("s_branch") or (offset < 0 and passes[pc] < TRIPS):
                following += 4 * offset
        elif text.startswith("s_swappc"):
            back, following = following, symbols["helper"]
        elif text.startswith("s_setpc"):
            following = back
        if not text.startswith(("s_delay_alu", "s_wait_alu")):
            yield pc, text, following
        pc = following


def stream_of(steps, family):
    is_gfx9 = family == "gfx9"
    stream = (
        Gfx9Stream(cu=0) if is_gfx9 else RdnaStream(family, **({"no_barrier_waits": 1} if family == "gfx12" else {}))
    )
    stream.enable().load(1, BASE).program(BASE + steps[0][0]).at(100).start(0, 0, 0)
    place = (0, 0) if is_gfx9 else (0,)
    for pc, text, following in steps:
        ops = next(ops for prefixes, *ops in OPS if text.startswith(prefixes))
        if "branch" in text:
            ops = NOT_TAKEN if following == pc + 4 else TAKEN
        op = ops[not is_gfx9]
        stream.at(stream.time + 8)
        if text.startswith("s_mov_b32 m0"):
            m0 = int(text.split()[-1], 0)
        if text == "s_ttracedata":
            stream.issue(0, 0, Issue.STALLED) if is_gfx9 else stream.token("READY", mask=1)
            stream.at(stream.time + MARKER_STALL - (family == "gfx11")).inst(*place, op).data(0, 0, 0, m0)
        elif text.startswith("s_barrier_wait") or (text == "s_endpgm" and not is_gfx9):
            continue
        elif op is not None:
            stream.inst(*place, op)
        if op is None or (text == "s_barrier" and is_gfx9):
            stream.at(stream.time + 20).immediate(0, 0) if is_gfx9 else stream.token("IMM")
        if text.startswith(("s_swappc", "s_setpc")):
            stream.token("INST_PC" if is_gfx9 else "NEW_PC", address=(BASE + following) // 4)
    return stream.at(stream.time + 4).end(0, 0, 0)


def traced(path, kernel):
    """Checks the instructions, and gives the name and depth of each marker, and the kinds of problem."""
    steps = list(executed(path, kernel))
    got = Decoded(path.parent, stream_of(steps, CHIPS[path.name.split("_")[1]]))
    assert got.pcs == [pc for pc, _, _ in steps]
    for at in (at for at, (_, text, _) in enumerate(steps) if text == "s_ttracedata"):
        (category, _, stall, _), (next_category, _, next_stall, _) = got.instructions[at : at + 2]
        assert (category, stall) == (Category.MESSAGE, MARKER_STALL)
        assert next_category == Category.IMMED or not next_stall
    (chunk,) = got.se_trace.markers()
    assert chunk.rows.finished.all()
    markers = [(chunk.names[name].name, depth) for name, depth in table(chunk.rows, "name", "depth")]
    return markers, [*got.problems, *(problem.kind for problem in chunk.problems)]


@pytest.mark.parametrize("chip", CHIPS)
def test_the_manuals_macros_name_scopes(chip, tmp_path):
    path = linked(tmp_path, chip, f'extern "C" __attribute__((global)) void {TILES}', hip=True)
    assert traced(path, "tiles") == (TILES_SCOPES, [])
    texts = [text for _, text, _ in executed(path, "tiles")]
    assert {texts[at - 1] for at, text in enumerate(texts) if text == "s_ttracedata"} == {"s_nop 3"}


HELPER = '__attribute__((noinline)) float helper(float x) { SCOPE_ENTER("helper"); x *= x; SCOPE_EXIT(); return x; }'
CALLER = f"""float helper(float);
{KERNEL} caller(float *p) {{ SCOPE_ENTER("call"); p[0] = helper(p[1]); SCOPE_EXIT(); }}"""


@pytest.mark.parametrize("chip", CHIPS)
def test_the_macros_in_several_modules(chip, tmp_path):
    path = linked(tmp_path, chip, f"{KERNEL} {TILES}", CALLER, HELPER)
    assert traced(path, "tiles") == (TILES_SCOPES, [])
    assert traced(path, "caller") == ([("call", 0), ("helper", 1)], [])


def as_the_plugin(rows, head, body):
    """A module with a table of its own, whose ids count from 1."""
    rows = rows.replace(" ", r"\\n")
    section = rf".pushsection .sqtt_funcmap\n .asciz \"{rows}\"\n .popsection"
    body = re.sub(r"<(\d+)>", r"MARKER_WORD(\1);", body)
    return f'__asm__("{section}");\nfloat helper(float);\n{head} {{ {body} }}'


@pytest.mark.parametrize("chip", CHIPS)
def test_each_kernel_takes_the_table_of_its_own_module(chip, tmp_path):
    modules = [
        ("K:first U:1:load U:2:store", f"{KERNEL} first(float *p)", "<6> float v = p[1]; <11> p[0] = v * v; <1>"),
        ("K:second P:1:row R:1:extra_payload_count=1 U:2:sum", f"{KERNEL} second(float *p)", "<4><7><10> *p += 2; <1>"),
        ("K:third U:1:call", f"{KERNEL} third(float *p)", "<6> p[0] = helper(p[1]); <1>"),
        ("F:3:helper", "float helper(float x)", "<14> x *= x; <1> return x;"),
    ]
    path = linked(tmp_path, chip, *(as_the_plugin(*module) for module in modules))
    assert traced(path, "first") == ([("load", 0), ("store", 0)], [])
    assert traced(path, "second") == ([("row", 0), ("sum", 0)], [])
    assert traced(path, "third") == ([("call", 0), ("helper", 1)], ["marker_id_clash"])
