#define PAGE 512
#define LANES 32

__kernel void pages(__global const int *pool, __global const int *table, __global int *total)
{
    int lane = get_global_id(0) % LANES, page = table[get_global_id(0) / LANES];
    int sum = 0;
    for (int j = 0; j < PAGE; j += LANES)
        sum += pool[page * PAGE + j + lane];  // fault: row_conflict
    atomic_add(&total[lane], sum);
}
