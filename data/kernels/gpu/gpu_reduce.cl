#define ITEMS 256

__kernel void reduce(__global const int *values, __global int *sums)
{
    __local int part[ITEMS];
    int item = get_local_id(0);
    part[item] = values[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int gap = 1; gap < ITEMS; gap *= 2) {
        int at = 2 * gap * item;
        if (at < ITEMS)
            part[at] += part[at + gap];  // fault: bank_conflict
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (item == 0)
        sums[get_group_id(0)] = part[0];
}
