/* Reads one word of every line of a buffer far larger than L2, in order. */
#include <stdint.h>

#define WORDS (4 * 1024 * 1024 / 8)

volatile uint64_t buffer[WORDS];

void stream(void) {
    for (int i = 0; i < WORDS; i += 8) (void)buffer[i];
}
