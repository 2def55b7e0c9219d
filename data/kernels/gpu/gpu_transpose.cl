#define TILE 32

__kernel void transpose(__global const float *in, __global float *out, int n)
{
    int x = get_global_id(0);
    int top = get_group_id(1) * TILE + get_local_id(1);
    for (int y = top; y < top + TILE; y += 8) {
        float value = in[y * n + x];
        out[x * n + y] = value;  // fault: uncoalesced
    }
}
