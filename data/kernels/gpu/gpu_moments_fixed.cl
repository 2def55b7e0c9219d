__kernel void moments(__global const int *samples, __global int *out, int count)
{
    int i = get_global_id(0), n = get_global_size(0);
    int sum = 0;
    for (int j = 0; j < count; j++) {
        int x = samples[j * n + i];
        sum += x + x * x + x * x * x;
    }
    out[i] = sum;
}
