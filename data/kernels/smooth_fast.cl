#define TAPS 8
#define LENGTH 1024

__kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void smooth(__global const int *samples, __global const int *weights, __global int *smoothed)
{
    __local int near[LENGTH + TAPS] __attribute__((xcl_array_partition(cyclic, TAPS, 1)));
    __local int factors[TAPS] __attribute__((xcl_array_partition(complete, 1)));
    event_t copied = async_work_group_copy(near, samples, LENGTH + TAPS - 1, 0);
    copied = async_work_group_copy(factors, weights, TAPS, copied);
    wait_group_events(1, &copied);

    __attribute__((xcl_pipeline_loop))
    for (int i = 0; i < LENGTH; i++) {
        int sum = 0;
        for (int tap = 0; tap < TAPS; tap++)
            sum += near[i + tap] * factors[tap];
        smoothed[i] = sum >> 6;
    }
}
