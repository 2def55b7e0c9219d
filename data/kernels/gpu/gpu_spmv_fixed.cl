#define LANES 32

// The matrix is tall: x has 16 elements, and fits in one cache line.
__kernel void spmv(__global const int *starts, __global const int *columns,
                   __global const int *values, __global const int *x, __global int *y)
{
    __local int parts[64][LANES + 1];
    int item = get_local_id(0);
    int lane = item % LANES;
    for (int r = 0; r < LANES; r++) {
        int row = get_global_id(0) - lane + r;
        int end = starts[row + 1];
        int sum = 0;
        for (int j = starts[row] + lane; j < end; j += LANES) {
            int column = columns[j];
            int value = values[j];
            sum += value * x[column];
        }
        parts[item - lane + r][lane] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    int total = 0;
    for (int part = 0; part < LANES; part++)
        total += parts[item][part];
    y[get_global_id(0)] = total;
}
