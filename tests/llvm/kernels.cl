// Kernels that reach many instruction formats: scalar, vector and LDS memory, atomics, loops, calls and barriers.
#define LANE __builtin_amdgcn_workitem_id_x()

typedef float float4 __attribute__((ext_vector_type(4)));
typedef int int8 __attribute__((ext_vector_type(8)));

static float square(float x) { return x * x; }

static float curve(float x) {
    return x > 0.37f ? square(x) * 1.234f + 5.678f : __builtin_amdgcn_sinf(square(x + 2.5f));
}

__attribute__((noinline)) float called(float *anywhere, int index) { return curve(anywhere[index]); }

kernel void reduce(global float *in, global int *total, int count) {
    local float shared[256];
    float sum = 0;
    for (int i = LANE; i < count; i += 256) sum += curve(in[i]);
    shared[LANE] = sum;
    for (int step = 128; step; step /= 2) {
        __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "workgroup");
        __builtin_amdgcn_s_barrier();
        if (LANE < step) shared[LANE] += shared[LANE + step];
    }
    __atomic_fetch_add(total, __builtin_amdgcn_mov_dpp((int)shared[0], 0x101, 15, 15, 0), __ATOMIC_SEQ_CST);
}

kernel void mixed(global double *wide, global long *integers, global float *out, int count) {
    float spilled[80];
    for (int i = 0; i < count; i++) spilled[i] = wide[i] / (wide[LANE] + 3.14159) + integers[i] % integers[LANE];
    out[LANE] = called(spilled, count / 3) + called(out, LANE) + __builtin_readcyclecounter();
}

#ifdef __gfx950__
kernel void scaled(global int8 *in, global float4 *out, int scale) {
    out[LANE] = __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(in[LANE], in[1], out[0], 0, 0, 0, scale, 0, scale);
}
#endif
