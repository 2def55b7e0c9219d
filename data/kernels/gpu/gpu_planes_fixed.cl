#define PLANE 512
#define LANES 32

__kernel void planes(__global const int *volume, __global int *total, int spacing)
{
    int i = get_global_id(0);
    int sum = 0;
    for (int plane = 0; plane < get_global_size(0) / LANES; plane++)
        sum += volume[plane * spacing + i];
    atomic_add(&total[i % LANES], sum);
}
