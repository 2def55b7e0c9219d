__constant int4 NEIGHBOURS[6] = {
    (int4)(1, 0, 0, 0), (int4)(-1, 0, 0, 0), (int4)(0, 1, 0, 0),
    (int4)(0, -1, 0, 0), (int4)(0, 0, 1, 0), (int4)(0, 0, -1, 0),
};

int place(int4 at, int side)
{
    at = clamp(at, (int4)0, (int4)(side - 1));
    return mad24(mad24(at.z, side, at.y), side, at.x);
}

__kernel void heat3d(__global const float *now, __global float *next, float rate)
{
    int side = get_global_size(0);
    int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);
    float around = 0;
#pragma unroll
    for (int k = 0; k < 6; k++)
        around += now[place(at + NEIGHBOURS[k], side)];
    next[place(at, side)] = mix(now[place(at, side)], around / 6, rate);
}
