#ifndef SCALE
#error "the task file defines SCALE"
#endif
int level, table[4];
void init(void) {}
void step(int count) {
    for (volatile int i = 0; i < SCALE * count + table[3] + level + *(volatile int *)0x40000000; i++);
}
