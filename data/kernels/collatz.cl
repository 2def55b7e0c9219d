__kernel void collatz(__global const uint *starts, __global ushort *steps, __global int *longest)
{
    ulong n = starts[get_global_id(0)];
    int count = 0;
    while (n != 1) {
        n = n & 1 ? 3 * n + 1 : n >> 1;
        count++;
    }
    steps[get_global_id(0)] = count;
    atomic_max(longest, count);
}
