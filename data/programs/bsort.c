/* Bubble sort that stops at the first pass with no swap. */
#include <stdint.h>

#define COUNT 100

int32_t values[COUNT];

void bsort(void) {
    for (int end = COUNT - 1; end > 0; end--) {
        int swapped = 0;
        for (int i = 0; i < end; i++) {
            if (values[i] > values[i + 1]) {
                int32_t larger = values[i];
                values[i] = values[i + 1];
                values[i + 1] = larger;
                swapped = 1;
            }
        }
        if (!swapped) break;
    }
}
