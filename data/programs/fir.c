/* A fixed-point FIR filter with saturation, over a block of samples whose length varies. */
#include <stdint.h>

#define TAPS 32
#define BLOCK 512

int16_t samples[BLOCK + TAPS], taps[TAPS], filtered[BLOCK];
int32_t length, clipped;

void fir(void) {
    for (int i = 0; i < length; i++) {
        int32_t sum = 0;
        for (int tap = 0; tap < TAPS; tap++) sum += samples[i + tap] * taps[tap];
        sum >>= 10;
        if (sum > INT16_MAX || sum < INT16_MIN) {
            sum = sum > 0 ? INT16_MAX : INT16_MIN;
            clipped++;
        }
        filtered[i] = (int16_t)sum;
    }
}
