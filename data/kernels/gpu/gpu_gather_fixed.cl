#define WIDTH 32

__kernel void gather(__global const float *table, __global const int *index, __global float *rows)
{
    int column = get_global_id(0) % WIDTH;
    int first = get_global_id(0) - column;
    for (int i = first; i < first + WIDTH; i++) {
        float value = table[index[i] * WIDTH + column];
        rows[i * WIDTH + column] = value;
    }
}
