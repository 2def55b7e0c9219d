/* LZSS compression by greedy search of a short window. A token is a literal (0, byte) or a match
 * (length, distance). */
#include <stdint.h>

#define LENGTH 256
#define WINDOW 32
#define SHORTEST 3
#define LONGEST 18

uint8_t text[LENGTH], packed[2 * LENGTH];
int32_t packed_length;

void lzss(void) {
    int written = 0;
    for (int at = 0; at < LENGTH;) {
        int best_length = 0, best_distance = 0;
        for (int distance = 1; distance <= WINDOW && distance <= at; distance++) {
            int length = 0;
            while (length < LONGEST && at + length < LENGTH &&
                   text[at + length] == text[at + length - distance])
                length++;
            if (length > best_length) best_length = length, best_distance = distance;
        }
        int matched = best_length >= SHORTEST;
        packed[written++] = (uint8_t)(matched ? best_length : 0);
        packed[written++] = (uint8_t)(matched ? best_distance : text[at]);
        at += matched ? best_length : 1;
    }
    packed_length = written;
}
