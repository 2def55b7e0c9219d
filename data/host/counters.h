/* Groups of counters, through perf_event_open. A group is pinned, so it is never multiplexed. */
#include <linux/perf_event.h>

enum { MOST_IN_A_GROUP = 32, NAME_BYTES = 64 };

struct event {
    char name[NAME_BYTES];
    uint32_t type;
    uint64_t config;
};

struct group {
    int count;
    const struct event *events[MOST_IN_A_GROUP];
};

/* A group's open files. The cycle counter, where there is one, comes first. */
struct counters {
    int count;
    long files[MOST_IN_A_GROUP + 1];
};

static const struct event *cycle_event;
static int user_space_only;

/* Process 0 is the caller. Any other is counted from its exec on, with its children. */
static long open_event(const struct event *event, long process, long leader) {
    struct perf_event_attr settings = {
        .type = event->type,
        .size = PERF_ATTR_SIZE_VER0,
        .config = event->config,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .disabled = leader < 0,
        .pinned = leader < 0,
        .inherit = process != 0,
        .enable_on_exec = process != 0 && leader < 0,
        .exclude_kernel = user_space_only,
        .exclude_hv = user_space_only,
    };
    return SYSTEM(perf_event_open, &settings, process, -1, leader, PERF_FLAG_FD_CLOEXEC);
}

static void close_counters(struct counters *counters) {
    while (counters->count) SYSTEM(close, counters->files[--counters->count]);
}

static int open_counters(struct counters *counters, const struct group *group, long process) {
    counters->count = 0;
    for (int n = cycle_event ? -1 : 0; n < group->count; n++) {
        long leader = counters->count ? counters->files[0] : -1;
        long file = open_event(n < 0 ? cycle_event : group->events[n], process, leader);
        if (file < 0) return close_counters(counters), 0;
        counters->files[counters->count++] = file;
    }
    return 1;
}

static inline void switch_counters(const struct counters *counters, unsigned long request) {
    if (counters->count) SYSTEM(ioctl, counters->files[0], request, 0);
}

/* Reads and closes the counters. Returns 0 unless each was counting for the whole time. */
static int read_counters(struct counters *counters, uint64_t *counts) {
    int whole = 1;
    for (int n = 0; n < counters->count; n++) {
        struct { uint64_t count, enabled_ns, running_ns; } reading = {0};
        whole &= SYSTEM(read, counters->files[n], &reading, sizeof reading) == sizeof reading;
        whole &= reading.running_ns == reading.enabled_ns && reading.running_ns > 0;
        counts[n] = reading.count;
    }
    close_counters(counters);
    return whole;
}

/* Says whether the machine can count this whole group at once. */
static int fits(const struct group *group) {
    struct counters counters;
    uint64_t counts[MOST_IN_A_GROUP + 1];
    if (!open_counters(&counters, group, 0)) return 0;
    switch_counters(&counters, PERF_EVENT_IOC_ENABLE);
    for (uint64_t start = now_ns(); now_ns() - start < 20000;) continue;
    switch_counters(&counters, PERF_EVENT_IOC_DISABLE);
    return read_counters(&counters, counts);
}
