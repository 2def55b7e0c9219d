#include "profcounter.h"

int find(__global const int *table, int length, int key)
{
    int low = 0, high = length - 1;
    __attribute__((xcl_loop_tripcount(1, 7)))
    while (low <= high) {
        int middle = (low + high) / 2;
        int found = table[middle];
        if (found == key)
            return middle;
        if (found < key)
            low = middle + 1;
        else
            high = middle - 1;
    }
    return -1;
}

__kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void lookup(__global const int *table, __global const int *keys, __global int *places)
{
    PROFCOUNTER_INIT();
    PROFCOUNTER_HOLD();
    for (int i = 0; i < 32; i++) {
        int key = keys[i];
        PROFCOUNTER_CHECKPOINT_1();
        int place = find(table, 64, key);
        PROFCOUNTER_CHECKPOINT_2();
        places[i] = place;
    }
    PROFCOUNTER_FINISH();
}
