/* One step of 64 PID loops. A loop that saturates does a division to unwind its integrator. */
#define LOOPS 64
#define PERIOD 0.001f
#define LIMIT 10.0f

struct loop {
    float setpoint, measured, integral, last_error;
};

struct loop loops[LOOPS];
float commands[LOOPS];
static const float proportional = 2.0f, integrating = 0.5f, differentiating = 0.001f;

void pid(void) {
    for (int i = 0; i < LOOPS; i++) {
        struct loop *loop = &loops[i];
        float error = loop->setpoint - loop->measured;
        float slope = (error - loop->last_error) / PERIOD;
        loop->integral += error * PERIOD;
        float command = proportional * error + integrating * loop->integral + differentiating * slope;
        if (command > LIMIT || command < -LIMIT) {
            float limited = command > 0 ? LIMIT : -LIMIT;
            loop->integral *= limited / command;
            command = limited;
        }
        loop->last_error = error;
        commands[i] = command;
    }
}
