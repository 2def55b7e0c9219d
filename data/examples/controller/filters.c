#include "controller.h"

float smooth(struct controller *state, float speed) {
    state->smoothed += 0.2f * (speed - state->smoothed);
    state->history[state->ticks % HISTORY] = speed - state->smoothed;
    return state->smoothed;
}

/* The largest autocorrelation at a short lag, which grows when a bearing wears. */
float strongest_vibration(const float *history) {
    float strongest = 0.0f;
    for (int lag = 2; lag < 18; lag++) {
        float sum = 0.0f;
        for (int i = lag; i < HISTORY; i++) sum += history[i] * history[i - lag];
        if (sum > strongest) strongest = sum;
    }
    return strongest;
}
