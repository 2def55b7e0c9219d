/* Insertion sort. Its worst case, a reversed array, takes about twice as long as a random one. */
#include <stdint.h>

#define COUNT 64

int32_t values[COUNT];

void isort(void) {
    for (int next = 1; next < COUNT; next++) {
        int32_t value = values[next];
        int place = next;
        while (place > 0 && values[place - 1] > value) {
            values[place] = values[place - 1];
            place--;
        }
        values[place] = value;
    }
}
