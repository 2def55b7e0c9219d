__kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void add_constant(__global const float *in, __global float *out, float constant_term)
{
#ifdef PIPELINE
    __attribute__((xcl_pipeline_loop))
#endif
#ifdef UNROLL
    __attribute__((opencl_unroll_hint(UNROLL)))
#endif
    for (int i = 0; i < 256; i++)
        out[i] = in[i] + constant_term;
}
