/* Writes to another page each time, so that almost every access closes a DRAM row. */
#include <stdint.h>

#define PAGES 448
#define PAGE_WORDS (4096 / 8)

volatile uint64_t buffer[PAGES][PAGE_WORDS];

void rows(void) {
    for (int word = 0; word < PAGE_WORDS; word += 8)
        for (int page = 0; page < PAGES; page++) buffer[page][(word + 8 * page) % PAGE_WORDS] = page;
}
