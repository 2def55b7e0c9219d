/* AES-128 in ECB mode, a byte at a time, over a message of up to 16 blocks. */
#include <stdint.h>

#define ROUNDS 10
#define MOST_BLOCKS 16

uint8_t key[16], text[MOST_BLOCKS][16];
int32_t blocks;
static uint8_t sbox[256], round_keys[16 * (ROUNDS + 1)];

static uint8_t twice(uint8_t x) { return (uint8_t)(x << 1 ^ (x >> 7) * 0x1B); }

void make_sbox(void) {
    uint8_t powers[255], power = 1;
    for (int i = 0; i < 255; i++, power ^= twice(power)) powers[i] = power;
    sbox[0] = 0x63;
    for (int i = 0; i < 255; i++) {
        unsigned inverse = powers[(255 - i) % 255];
        unsigned spread = inverse ^ inverse << 1 ^ inverse << 2 ^ inverse << 3 ^ inverse << 4;
        sbox[powers[i]] = (uint8_t)(spread ^ spread >> 8 ^ 0x63);
    }
}

static void expand_key(void) {
    uint8_t constant = 1;
    for (int i = 0; i < 16; i++) round_keys[i] = key[i];
    for (int i = 16; i < 16 * (ROUNDS + 1); i++) {
        int column_start = i & ~3;
        uint8_t mixed = i % 16 < 4 ? sbox[round_keys[column_start - 4 + (i + 1) % 4]] : round_keys[i - 4];
        if (i % 16 == 0) mixed ^= constant, constant = twice(constant);
        round_keys[i] = round_keys[i - 16] ^ mixed;
    }
}

static void encrypt_block(uint8_t *state) {
    for (int i = 0; i < 16; i++) state[i] ^= round_keys[i];
    for (int round = 1; round <= ROUNDS; round++) {
        uint8_t shifted[16];
        for (int i = 0; i < 16; i++) shifted[i] = sbox[state[(i + 4 * (i % 4)) % 16]];
        for (int i = 0; i < 16; i++) {
            const uint8_t *column = shifted + (i & ~3);
            uint8_t mixed = shifted[i];
            if (round < ROUNDS)
                mixed ^= column[0] ^ column[1] ^ column[2] ^ column[3] ^ twice(mixed ^ column[(i + 1) % 4]);
            state[i] = mixed ^ round_keys[16 * round + i];
        }
    }
}

void aes(void) {
    expand_key();
    for (int block = 0; block < blocks; block++) encrypt_block(text[block]);
}
