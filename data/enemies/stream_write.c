/* Dirties every line of a buffer far larger than L2, so that each is read and written back. */
#include <stdint.h>

#define WORDS (4 * 1024 * 1024 / 8)

volatile uint64_t buffer[WORDS];

void stream_write(void) {
    for (int i = 0; i < WORDS; i += 8) buffer[i] = i;
}
