/* Counts keys in an open-addressed hash table four times the size of L2. */
#include <stdint.h>

#define SLOT_BITS 18
#define SLOTS (1u << SLOT_BITS)
#define KEYS 512

struct slot {
    uint32_t key, count;
};

uint32_t keys[KEYS];
int32_t distinct;
static struct slot slots[SLOTS];

void count_keys(void) {
    for (int i = 0; i < KEYS; i++) {
        uint32_t place = keys[i] * 2654435761u >> (32 - SLOT_BITS);
        while (slots[place].count && slots[place].key != keys[i]) place = (place + 1) % SLOTS;
        if (slots[place].count++ == 0) {
            slots[place].key = keys[i];
            distinct++;
        }
    }
}
