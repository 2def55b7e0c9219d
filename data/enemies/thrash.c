/* Goes round a buffer a little smaller than L2, which leaves no room there for anyone else. */
#include <stdint.h>

#define WORDS (384 * 1024 / 8)

volatile uint64_t buffer[WORDS];

void thrash(void) {
    for (int i = 0; i < WORDS; i += 8) buffer[i] += 1;
}
