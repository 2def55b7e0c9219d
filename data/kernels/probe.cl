/* Counts j up from 0, and takes a checkpoint whenever it meets the next of ten marks. */
#include "profcounter.h"

__kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void probe(__global const uint *marks)
{
    PROFCOUNTER_INIT();
    PROFCOUNTER_HOLD();
    PROFCOUNTER_CHECKPOINT_0();
    int pending = 0;
    for (uint j = 0; pending < 10; j++) {
        if (j == marks[pending]) {
            PROFCOUNTER_CHECKPOINT_10();
            pending++;
        }
    }
    PROFCOUNTER_CHECKPOINT_11();
    PROFCOUNTER_FINISH();
}
