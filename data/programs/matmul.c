/* A few rows times a square matrix, by the textbook's three loops. Walking down the columns of
 * `right` uses only a few sets of L1, so most of its loads go to L2. */
#include <stdint.h>

#define ROWS 4
#define N 64

int64_t left[ROWS][N], right[N][N], product[ROWS][N];

void matmul(void) {
    for (int row = 0; row < ROWS; row++) {
        for (int column = 0; column < N; column++) {
            int64_t sum = 0;
            for (int k = 0; k < N; k++) sum += left[row][k] * right[k][column];
            product[row][column] = sum;
        }
    }
}
