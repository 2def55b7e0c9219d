#define ROWS 8
#define FILTERS 12

__kernel void filter(__global const int *image, __global int *out, int pitch)
{
    int x = get_global_id(0);
    int sum = 0;
    for (int f = 0; f < FILTERS; f++)
        for (int row = 0; row < ROWS; row++)
            sum += (f ^ row) * image[row * pitch + x];  // fault: cache_thrashing
    out[x] = sum;
}
