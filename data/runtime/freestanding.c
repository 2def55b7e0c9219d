/* What the compiler may call even in a task that uses no library. A task's own versions win. */
#include <stddef.h>
#include <stdint.h>

#define WEAK __attribute__((weak))
typedef uint64_t __attribute__((aligned(1), may_alias)) word;

WEAK void *memcpy(void *to, const void *from, size_t count) {
    char *t = to;
    const char *f = from;
    for (; count >= 8; count -= 8, t += 8, f += 8) *(word *)t = *(const word *)f;
    while (count--) *t++ = *f++;
    return to;
}

WEAK void *memmove(void *to, const void *from, size_t count) {
    char *t = to;
    const char *f = from;
    if ((uintptr_t)t - (uintptr_t)f >= count) {
        for (; count >= 8; count -= 8, t += 8, f += 8) *(word *)t = *(const word *)f;
        while (count--) *t++ = *f++;
    } else {
        for (; count >= 8; count -= 8) *(word *)(t + count - 8) = *(const word *)(f + count - 8);
        while (count--) t[count] = f[count];
    }
    return to;
}

WEAK void *memset(void *to, int value, size_t count) {
    char *t = to;
    for (; count >= 8; count -= 8, t += 8) *(word *)t = (uint8_t)value * 0x0101010101010101u;
    while (count--) *t++ = (char)value;
    return to;
}

WEAK int memcmp(const void *left, const void *right, size_t count) {
    const unsigned char *l = left, *r = right;
    for (; count; count--, l++, r++)
        if (*l != *r) return *l - *r;
    return 0;
}

WEAK int bcmp(const void *left, const void *right, size_t count) {
    return memcmp(left, right, count);
}
