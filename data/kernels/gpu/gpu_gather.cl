#define WIDTH 32

__kernel void gather(__global const float *table, __global const int *index, __global float *rows)
{
    int i = get_global_id(0);
    int row = index[i];
    for (int j = 0; j < WIDTH; j++) {
        float value = table[row * WIDTH + j];  // fault: uncoalesced
        rows[i * WIDTH + j] = value;  // fault: uncoalesced
    }
}
