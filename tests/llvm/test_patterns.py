"""The advice of the patterns against clang: each pattern is there without its remedy, and gone with it."""

import re
import subprocess

import pytest

from tests.reports.pattern_kernels import profile_of_text

FLUSH = "-fgpu-flush-denormals-to-zero"
HEAD = """
#define SHARED __attribute__((shared))
#define DEVICE __attribute__((device, always_inline)) inline
#define LANE __builtin_amdgcn_workitem_id_x()
#define SYNC() (__builtin_amdgcn_s_waitcnt(0), __builtin_amdgcn_s_barrier())
#define COPY(from, to) __builtin_amdgcn_global_load_lds(from, (__attribute__((address_space(3))) float *)(to), 4, 0, 0)
typedef float float4 __attribute__((ext_vector_type(4)));
struct Pair { float x, y; };
struct alignas(8) AlignedPair { float x, y; };
DEVICE float step(float *__restrict__ from, float *__restrict__ next, float *__restrict__ now);
extern "C" __attribute__((global)) void kernel(float *p, float *q, int *index, int n)
"""
STEP = """
#ifdef __gfx950__
DEVICE float step(float *__restrict__ from, float *__restrict__ next, float *__restrict__ now) {
    COPY(from, next);
    return now[LANE ^ 1];
}
#endif
"""


def patterns(folder, chip, body, *flags):
    target = "-x", "hip", f"--offload-arch={chip}", "--offload-device-only", "-nogpulib", "-nogpuinc"
    # With type-based alias information, LLVM 22 never waits for a load into LDS, even where that is needed.
    command = "clang-22", *target, "-O3", "-fno-strict-aliasing", "-S", *flags, "-", "-o", "-"
    text = subprocess.run(command, input=f"{HEAD}{{ {body} }}{STEP}", check=True, stdout=-1, text=True).stdout
    lines = [line.strip() for line in re.findall(r"^\t[a-z][^;\n]*", text.partition("s_endpgm")[0], re.MULTILINE)]
    return profile_of_text(folder, lines, chip).patterns


def check(folder, chip, kind, body, remedies):
    """A remedy is the words that the advice must have, and either another body or flags."""
    (pattern,) = [pattern for pattern in patterns(folder / "plain", chip, body) if pattern.kind == kind]
    for number, (named, remedy) in enumerate(remedies.items()):
        assert named in pattern.advice
        arguments = (body, *remedy) if isinstance(remedy, list) else (remedy,)
        assert kind not in [pattern.kind for pattern in patterns(folder / str(number), chip, *arguments)], named
    return pattern


def applied(expression):
    return f"float x = p[LANE], y = q[LANE]; p[LANE] = {expression};"


@pytest.mark.parametrize("chip", ["gfx942", "gfx1201"])
@pytest.mark.parametrize(
    ("expression", "surplus", "builtin", "arguments", "flags"),
    [
        ("__builtin_exp2f(x)", 5, "__builtin_amdgcn_exp2f", "(x)", [FLUSH]),
        ("__builtin_log2f(x)", 5, "__builtin_amdgcn_logf", "(x)", [FLUSH]),
        ("__builtin_expf(x)", 11, "__builtin_amdgcn_exp2f", "(x * 1.442695f)", ["-ffast-math", FLUSH]),
        ("y / x", 10, "__builtin_amdgcn_rcpf", "(x) * y", ["-fapprox-func"]),
        ("__builtin_sqrtf(x)", 12, "__builtin_amdgcn_sqrtf", "(x)", ["-fapprox-func"]),
    ],
)
def test_floating_point_expansions(tmp_path, chip, expression, surplus, builtin, arguments, flags):
    remedies = {builtin: applied(builtin + arguments), flags[-1]: flags}
    pattern = check(tmp_path, chip, "expanded_arithmetic", applied(expression), remedies)
    assert surplus - (chip == "gfx1201") <= len(pattern.pcs) <= surplus  # a dual instruction is two in one


@pytest.mark.parametrize("function", ["exp2f", "log2f", "expf"])
def test_fast_maths_alone_leaves_the_scaling(tmp_path, function):
    (pattern,) = patterns(tmp_path / "fast", "gfx950", applied(f"__builtin_{function}(x)"), "-ffast-math")
    assert (pattern.kind, len(pattern.pcs)) == ("expanded_arithmetic", 5)
    assert patterns(tmp_path / "both", "gfx950", applied(f"__builtin_{function}(x)"), "-ffast-math", FLUSH) == ()


def test_rounding_to_bf16(tmp_path):
    cast = "((__bf16 *)q)[LANE] = p[LANE];"
    bits = "unsigned x = ((unsigned *)p)[LANE]; ((short *)q)[LANE] = "
    truncated = check(tmp_path / "a", "gfx942", "expanded_arithmetic", cast, {"upper 16": f"{bits} x >> 16;"})
    assert "__bf16" not in truncated.advice
    check(
        tmp_path / "b", "gfx950", "expanded_arithmetic", f"{bits} (x + 0x7fff + (x >> 16 & 1)) >> 16;", {"__bf16": cast}
    )


@pytest.mark.parametrize("chip", ["gfx942", "gfx1100", "gfx1201"])
def test_a_64_bit_address(tmp_path, chip):
    remedy = "q[LANE] = *(float *)((char *)p + LANE * n * 4u);"
    check(tmp_path, chip, "expanded_arithmetic", "q[LANE] = p[(int)LANE * n];", {"unsigned 32-bit": remedy})


def test_a_drained_load(tmp_path):
    def kernel(arrays, first, second, body):
        return (
            f"SHARED float {arrays}; COPY(p + LANE, {first}); SYNC(); {body} SYNC(); q[LANE] = x + {second}[LANE ^ 2];"
        )

    one, first, second = "a[512]", "a", "(a + 256)"
    remedies = {
        "its own __shared__ array": kernel("a[256], b[256]", "a", "b", "COPY(p + n, b); float x = a[LANE ^ 1];"),
        "__restrict__": kernel(one, first, second, f"float x = step(p + n, {second}, a);"),
        "read before": kernel(one, first, second, f"float x = a[LANE ^ 1]; COPY(p + n, {second});"),
    }
    plain = kernel(one, first, second, f"COPY(p + n, {second}); float x = a[LANE ^ 1];")
    check(tmp_path, "gfx950", "drained_lds_load", plain, remedies)


def test_serial_reads(tmp_path):
    one_by_one = '_Pragma("unroll") for (int i = 0; i < 4; i++) q[LANE + 256 * i] = p[LANE + 256 * i];'
    together = """float x[4]; for (int i = 0; i < 4; i++) x[i] = p[LANE + 256 * i];
        __builtin_amdgcn_sched_barrier(0); for (int i = 0; i < 4; i++) q[LANE + 256 * i] = x[i];"""
    restricted = f"[](float *__restrict__ p, float *__restrict__ q) {{ {one_by_one} }}(p, q);"
    remedies = {"__builtin_amdgcn_sched_barrier(0)": together, "__restrict__": restricted}
    check(tmp_path, "gfx942", "serial_reads", one_by_one, remedies)


def test_a_dependent_load(tmp_path):
    check(tmp_path, "gfx942", "dependent_load", "q[LANE] = p[index[LANE]];", {"an argument": "q[LANE] = p[n + LANE];"})


def test_narrow_accesses(tmp_path):
    narrow = "for (int i = 0; i < 4; i++) q[4 * LANE + i] = p[4 * LANE + i];"
    check(tmp_path, "gfx942", "narrow_accesses", narrow, {"vector type": "((float4 *)q)[LANE] = ((float4 *)p)[LANE];"})


@pytest.mark.parametrize("chip", ["gfx942", "gfx1100"])
def test_adjacent_halves(tmp_path, chip):
    body = "SHARED float a[512]; a[LANE] = p[LANE]; SYNC(); {0} *b = ({0} *)(a + index[LANE]); q[LANE] = b->x * b->y;"
    check(tmp_path, chip, "narrow_accesses", body.format("Pair"), {"alignas": body.format("AlignedPair")})
