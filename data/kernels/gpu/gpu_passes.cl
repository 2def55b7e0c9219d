#define LEVELS 4

__kernel void passes(__global const int *samples, __global int *above, int count)
{
    int i = get_global_id(0), n = get_global_size(0);
    int sum = 0;
    for (int level = 0; level < LEVELS; level++)
        for (int j = i; j < count * n; j += n)
            sum += samples[j] > 25 * level;  // fault: cache_thrashing
    above[i] = sum;
}
