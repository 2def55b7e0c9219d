#define BINS 32
#define COPIES 32

__kernel void histogram(__global const uchar4 *pixels, __global uint *counts, int n)
{
    __local uint bins[BINS * COPIES];
    int item = get_local_id(0);
    __local uint *own = bins + item % COPIES;
    for (int b = 0; b < BINS * COPIES; b += get_local_size(0))
        bins[b + item] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_global_id(0); i < n / 4; i += get_global_size(0)) {
        uchar4 four = pixels[i];
        uint packed = four.x | four.y << 8 | four.z << 16 | (uint)four.w << 24;
        for (int shift = 3; shift < 32; shift += 8)
            atomic_inc(&own[(packed >> shift) % BINS * COPIES]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < BINS) {
        uint total = 0;
        for (int copy = 0; copy < COPIES; copy++)
            total += bins[item * COPIES + (item + copy) % COPIES];
        atomic_add(&counts[item], total);
    }
}
