/* A batch of binary searches in a table that fits L2 but not L1. */
#include <stdint.h>

#define TABLE 32768
#define KEYS 256

int32_t keys[KEYS];
int32_t found[KEYS]; /* each key's index, or -1 */
static int32_t table[TABLE];

void fill_table(void) {
    for (int i = 0; i < TABLE; i++) table[i] = 3 * i;
}

static int32_t find(int32_t key) {
    int32_t low = 0, high = TABLE - 1;
    while (low <= high) {
        int32_t middle = (low + high) / 2;
        if (table[middle] == key) return middle;
        if (table[middle] < key) low = middle + 1;
        else high = middle - 1;
    }
    return -1;
}

void search_all(void) {
    for (int i = 0; i < KEYS; i++) found[i] = find(keys[i]);
}
