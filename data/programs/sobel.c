/* Sobel's horizontal gradient down a few columns of a tall frame. Each row is on a page of its
 * own, and there are more rows than the TLB has entries. */
#include <stdint.h>

#define ROWS 640
#define PITCH 4160
#define COLUMNS 8

int32_t first_column, height, threshold;
int32_t edges[COLUMNS];
static uint8_t frame[ROWS][PITCH];

void draw_frame(void) {
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < 64; column++)
            frame[row][column] = (uint8_t)(row * column * 7 + column * column);
}

void sobel(void) {
    for (int i = 0; i < COLUMNS; i++) {
        int column = first_column + i, above = 0, here = 0, count = 0;
#pragma clang loop vectorize(disable)
        for (int row = 0; row < height; row++) {
            int below = frame[row][column + 1] - frame[row][column - 1];
            int gradient = above + 2 * here + below;
            count += gradient > threshold || gradient < -threshold;
            above = here, here = below;
        }
        edges[i] = count;
    }
}
