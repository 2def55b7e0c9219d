/* libc starts up by running as far as main, so a task with another entry still needs one. */
__attribute__((weak)) int main(void) { return 0; }
