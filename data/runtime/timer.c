/* The timer interrupt's handler: a small kernel's tick. It saves the task's registers, keeps the
 * time, and looks through the threads for one to wake. It runs on the task's core and caches. */
#include <stdint.h>

#define THREADS 16

struct thread {
    uint64_t registers[32];
    uint64_t wake_tick, run_ticks;
    int ready;
};

struct thread threads[THREADS];
volatile uint64_t frame[32];
uint64_t ticks;
int current;

void timer_tick(void) {
    for (int i = 0; i < 32; i++) threads[current].registers[i] = frame[i];
    ticks++;
    threads[current].run_ticks++;
    for (int i = 0; i < THREADS; i++)
        if (!threads[i].ready && threads[i].wake_tick == ticks) threads[i].ready = 1;
    for (int i = 0; i < 32; i++) frame[i] = threads[current].registers[i];
}
