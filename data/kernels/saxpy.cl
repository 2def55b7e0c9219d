__kernel __attribute__((reqd_work_group_size(256, 1, 1)))
void saxpy(float a, __global const float *x, __global float *y)
{
    __attribute__((xcl_pipeline_workitems)) {
        size_t i = get_global_id(0);
        y[i] = a * x[i] + y[i];
    }
}
