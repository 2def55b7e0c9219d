__kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void sum3(__global const float *a, __global const float *b, __global const float *c,
          __global float *sum)
{
    for (int i = 0; i < 1024; i++)
        sum[i] = a[i] + b[i] + c[i];
}
