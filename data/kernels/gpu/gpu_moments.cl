__kernel void moments(__global const int *samples, __global int *out, int count)
{
    int i = get_global_id(0), n = get_global_size(0);
    int sum = 0;
    for (int power = 0; power < 3; power++)
        for (int j = 0; j < count; j++) {
            int x = samples[j * n + i];  // fault: cache_thrashing
            sum += x * (power > 0 ? x : 1) * (power > 1 ? x : 1);
        }
    out[i] = sum;
}
