/* Arithmetic in registers alone: the control, which should slow nobody. */
#include <stdint.h>

volatile uint64_t state = 1;

void compute(void) {
    uint64_t x = state;
    for (int i = 0; i < 10000; i++) x = (x ^ x >> 29) * 6364136223846793005u + 1;
    state = x;
}
