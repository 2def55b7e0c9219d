__kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void byte_counts(__global const uchar *text, __global uint *counts, int length)
{
    uint seen[256] = {0};
    __attribute__((xcl_pipeline_loop, xcl_loop_tripcount(1, 4096)))
    for (int i = 0; i < length; i++)
        seen[text[i]]++;
    __attribute__((xcl_pipeline_loop))
    for (int i = 0; i < 256; i++)
        counts[i] = seen[i];
}
