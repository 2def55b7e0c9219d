/* The CRC-32 of Ethernet and zip, a byte at a time from a table, over a message of any length. */
#include <stdint.h>

uint8_t message[1500];
uint32_t length;
uint32_t checksum;
static uint32_t table[256];

void make_table(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t remainder = byte;
        for (int bit = 0; bit < 8; bit++)
            remainder = remainder >> 1 ^ (remainder & 1 ? 0xEDB88320u : 0);
        table[byte] = remainder;
    }
}

void crc32(void) {
    uint32_t remainder = 0xFFFFFFFFu;
    for (uint32_t i = 0; i < length; i++)
        remainder = remainder >> 8 ^ table[(remainder ^ message[i]) & 0xFF];
    checksum = ~remainder;
}
