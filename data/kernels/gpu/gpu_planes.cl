#define PLANE 512
#define LANES 32

__kernel void planes(__global const int *volume, __global int *total, int spacing)
{
    int lane = get_global_id(0) % LANES, plane = get_global_id(0) / LANES;
    int sum = 0;
    for (int j = 0; j < PLANE; j += LANES)
        sum += volume[plane * spacing + j + lane];  // fault: row_conflict
    atomic_add(&total[lane], sum);
}
