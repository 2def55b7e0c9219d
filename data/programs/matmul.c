/* The product of two square matrices, by the textbook's three loops. Together they overflow L1. */
#include <stdint.h>

#define N 48

int64_t left[N][N], right[N][N], product[N][N];

void matmul(void) {
    for (int row = 0; row < N; row++) {
        for (int column = 0; column < N; column++) {
            int64_t sum = 0;
#pragma clang loop unroll(disable)
            for (int k = 0; k < N; k++) sum += left[row][k] * right[k][column];
            product[row][column] = sum;
        }
    }
}
