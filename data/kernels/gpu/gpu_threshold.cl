__kernel void threshold(__global const float *x, __global float *y, float level)
{
    int i = get_global_id(0);
    if (x[i] > level)
        y[i] += 2.0f * x[i];
}
