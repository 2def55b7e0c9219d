__kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void running_sum(__global const double *values, __global double *total)
{
    double sum = 0;
    __attribute__((xcl_pipeline_loop))
    for (int i = 0; i < 2048; i++)
        sum += values[i];
    *total = sum;
}
