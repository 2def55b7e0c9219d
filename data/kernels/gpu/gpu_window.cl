#define ITEMS 64
#define WIDEST 40

// Each work-item stores a window of powers, and reads it backwards.
__kernel void window(__global const int *in, __global int *out, int width)
{
    __local int windows[ITEMS * (WIDEST + 1)];
    __local int *own = windows + get_local_id(0) * width;
    int value = in[get_global_id(0)], sum = 0;
    for (int j = 0; j < 4; j++)
        own[j] = value << j;  // fault: bank_conflict
    for (int j = 3; j >= 0; j--)
        sum = sum * 3 + own[j];  // fault: bank_conflict
    out[get_global_id(0)] = sum;
}
