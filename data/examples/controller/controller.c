#include "controller.h"

#define PWM_STATUS (*(volatile uint32_t *)0x3F20C004)
#define PWM_DUTY (*(volatile uint32_t *)0x3F20C014)
#define PWM_BUSY 1u
#define STALL_MILLIAMPS 2500

static void drive(float command) {
    while (PWM_STATUS & PWM_BUSY) {
    }
    PWM_DUTY = (uint32_t)(500.0f + 500.0f * command);
}

/* Takes the power off in small steps, since a sudden cut would shock the gearbox. */
static void ramp_down(struct controller *state) {
    for (int step = 15; step >= 0; step--) drive(state->command * (float)step / 16.0f);
    state->command = state->integral = 0.0f;
    state->stalled_ticks = 0;
}

void control_step(struct controller *state, const struct sensors *in) {
    float error = in->setpoint - smooth(state, in->speed);
    float command = 0.02f * error + state->integral;
    if (command > 1.0f) command = 1.0f;
    else if (command < -1.0f) command = -1.0f;
    else state->integral += 0.0005f * error;
    state->command = command;

    state->stalled_ticks = in->current > STALL_MILLIAMPS ? state->stalled_ticks + 1 : 0;
    if (state->stalled_ticks == 20) ramp_down(state);
    else drive(command);

    if (++state->ticks % 100 == 0) state->vibration = strongest_vibration(state->history);
}
