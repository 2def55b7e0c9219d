#define PAGE 512
#define LANES 32

__kernel void pages(__global const int *pool, __global const int *table, __global int *total)
{
    int i = get_global_id(0);
    int sum = 0;
    for (int p = 0; p < get_global_size(0) / LANES; p++)
        sum += pool[table[p] * PAGE + i];
    atomic_add(&total[i % LANES], sum);
}
