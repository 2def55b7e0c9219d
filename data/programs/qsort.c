/* Recursive quicksort around the last element, which is quadratic on sorted input. */
#include <stdint.h>

#define COUNT 256

int32_t values[COUNT];

static void swap(int32_t *a, int32_t *b) {
    int32_t held = *a;
    *a = *b;
    *b = held;
}

static void sort(int32_t *first, int32_t *last) {
    if (first >= last) return;
    int32_t *split = first;
    for (int32_t *item = first; item < last; item++)
        if (*item < *last) swap(item, split++);
    swap(split, last);
    sort(first, split - 1);
    sort(split + 1, last);
}

void quicksort(void) { sort(values, values + COUNT - 1); }
