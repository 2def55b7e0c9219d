/* A state machine that picks frames out of a serial line: start mark, length, payload, checksum.
 * Each state is a function, reached through a table. */
#include <stdint.h>

#define LENGTH 1024
#define START_MARK 7

enum state { HUNTING, SIZING, READING, CHECKING };

uint8_t line[LENGTH];
int32_t good_frames, bad_frames;
static uint8_t remaining, sum;

static enum state hunt(uint8_t byte) { return byte == START_MARK ? SIZING : HUNTING; }

static enum state take_size(uint8_t byte) {
    remaining = byte, sum = 0;
    return byte ? READING : HUNTING;
}

static enum state take_payload(uint8_t byte) {
    sum += byte;
    return --remaining ? READING : CHECKING;
}

static enum state check(uint8_t byte) {
    if (byte == sum % 8) good_frames++;
    else bad_frames++;
    return HUNTING;
}

static enum state (*const handlers[])(uint8_t) = {hunt, take_size, take_payload, check};

void parse(void) {
    enum state state = HUNTING;
    for (int i = 0; i < LENGTH; i++) state = handlers[state](line[i]);
}
