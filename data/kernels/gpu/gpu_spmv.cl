// The matrix is tall: x has 16 elements, and fits in one cache line.
__kernel void spmv(__global const int *starts, __global const int *columns,
                   __global const int *values, __global const int *x, __global int *y)
{
    int row = get_global_id(0);
    int end = starts[row + 1];
    int sum = 0;
    for (int j = starts[row]; j < end; j++) {
        int column = columns[j];  // fault: uncoalesced
        int value = values[j];  // fault: uncoalesced
        sum += value * x[column];
    }
    y[row] = sum;
}
