/* A wheel-speed controller that runs every millisecond. */
#ifndef CONTROLLER_H
#define CONTROLLER_H

#include <stdint.h>

#define HISTORY 128

struct sensors {
    float speed, setpoint; /* radians a second */
    int16_t current;       /* milliamps */
};

struct controller {
    float integral, smoothed, command;
    float history[HISTORY];
    float vibration;
    uint32_t ticks, stalled_ticks;
};

void control_step(struct controller *state, const struct sensors *in);
float smooth(struct controller *state, float speed);
float strongest_vibration(const float *history);

#endif
