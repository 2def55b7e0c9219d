__kernel void group_sum(__global const int *values, __global long *sums, __local long *partial)
{
    size_t me = get_local_id(0);
    partial[me] = values[get_global_id(0)];
    for (size_t reach = get_local_size(0) / 2; reach > 0; reach /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < reach)
            partial[me] += partial[me + reach];
    }
    if (me == 0)
        sums[get_group_id(0)] = partial[0];
}
