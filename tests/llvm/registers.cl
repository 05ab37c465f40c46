// Kernels whose instructions use their operands in the less usual ways.
#define LANE __builtin_amdgcn_workitem_id_x()
#define VECTOR(name, type, length) typedef type name __attribute__((ext_vector_type(length)))
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

VECTOR(float4, float, 4); VECTOR(float8, float, 8); VECTOR(half2, half, 2); VECTOR(half4, half, 4);
VECTOR(half8, half, 8); VECTOR(half16, half, 16); VECTOR(short2, short, 2); VECTOR(uint2, unsigned, 2);

kernel void halves(global half *in, global half2 *out, global float *wide, global char *bytes, local short *shared) {
    half2 pair = {in[LANE], in[3 * LANE]};
    half2 mixed = {__builtin_fmaf(pair.x, wide[LANE], pair.y), __builtin_fmaf(pair.y, wide[2 * LANE], pair.x)};
    short2 read = {shared[LANE], shared[5 * LANE]};
    out[LANE] = pair * mixed + __builtin_astype(read, half2);
    wide[LANE] = __builtin_amdgcn_fdot2(pair, mixed, wide[7 * LANE], 0) + bytes[LANE] / (half)wide[LANE];
}

kernel void atomics(global int *memory, local int *shared, global long *wide) {
    __amdgpu_buffer_rsrc_t buffer = __builtin_amdgcn_make_buffer_rsrc(memory, 0, 4096, 0);
    int old = __atomic_fetch_add(memory + LANE, LANE, __ATOMIC_RELAXED);
    __atomic_fetch_or(memory + 2 * LANE, old, __ATOMIC_RELAXED);
    old = __atomic_exchange_n(shared + LANE, old, __ATOMIC_RELAXED);
    __atomic_fetch_xor(shared + 3 * LANE, old, __ATOMIC_RELAXED);
    old = __builtin_amdgcn_raw_ptr_buffer_atomic_add_i32(old, buffer, 4 * LANE, 0, 0);
    __builtin_amdgcn_raw_ptr_buffer_atomic_add_i32(old, buffer, 8 * LANE, 0, 0);
    old += __builtin_amdgcn_raw_buffer_load_b32(buffer, 12 * LANE, 0, 0);
    __builtin_amdgcn_raw_buffer_store_b32(old, buffer, 16 * LANE, 0, 0);
    __sync_val_compare_and_swap(wide + LANE, old, wide[1] * old);
}

kernel void lanes(global int *memory) {
    int x = memory[LANE], y = memory[2 * LANE];
    x = __builtin_amdgcn_update_dpp(y, x, 0x111, 15, 15, 0) * y;
    y = __builtin_amdgcn_update_dpp(x, y, 0xb1, 5, 15, 1) * x;
    x = __builtin_amdgcn_mov_dpp(y, 0x112, 15, 15, 1) * x;
    y += __builtin_amdgcn_ds_bpermute(x, y) + __builtin_amdgcn_ds_swizzle(x, 0x41f) + __builtin_amdgcn_readlane(x, 3);
#ifdef __GFX9__
    y = __builtin_amdgcn_cvt_pk_fp8_f32(x, y, __builtin_amdgcn_cvt_pk_fp8_f32(y, x, y, 0), 1);
#else
    y = __builtin_amdgcn_permlanex16(y, x, 0x76543210, 0xfedcba98, 0, 0);
#endif
#ifdef __gfx950__
    uint2 swapped = __builtin_amdgcn_permlane32_swap(x, y, 0, 0);
    x = swapped.x, y = swapped.y;
#endif
    memory[LANE] = x * y;
}

#ifdef __GFX9__
kernel void matrix(global half4 *in, global half8 *dense, global float4 *out, local int *shared) {
    float4 sum = __builtin_amdgcn_mfma_f32_16x16x16f16(in[LANE], in[2 * LANE], out[LANE], 0, 0, 0);
    out[LANE] = __builtin_amdgcn_smfmac_f32_16x16x32_f16(in[3 * LANE], dense[LANE], sum, LANE, 0, 0);
    __builtin_amdgcn_global_load_lds(in + LANE, shared, 4, 0, 0);
    __builtin_amdgcn_raw_ptr_buffer_load_lds(__builtin_amdgcn_make_buffer_rsrc(in, 0, 64, 0), shared, 4, LANE, 0, 0, 0);
}
#elif defined(__GFX11__)
kernel void matrix(global half16 *in, global float8 *out) {
    out[LANE] = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(in[LANE], in[2 * LANE], out[LANE]);
}
#else
kernel void matrix(global half8 *in, global half16 *dense, global float8 *out) {
    float8 sum = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(in[LANE], in[2 * LANE], out[LANE]);
    out[LANE] = __builtin_amdgcn_swmmac_f32_16x16x32_f16_w32(in[3 * LANE], dense[LANE], sum, LANE);
}
#endif
