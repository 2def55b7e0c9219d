#define TAPS 8
#define LENGTH 1024

__kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void smooth(__global const int *samples, __global const int *weights, __global int *smoothed)
{
    for (int i = 0; i < LENGTH; i++) {
        int sum = 0;
        for (int tap = 0; tap < TAPS; tap++)
            sum += samples[i + tap] * weights[tap];
        smoothed[i] = sum >> 6;
    }
}
