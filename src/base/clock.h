/* Time, in nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

static inline uint64_t timespec_to_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

static inline struct timespec ns_to_timespec(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / NS_PER_SECOND),
                             .tv_nsec = (long)(ns % NS_PER_SECOND)};
}

static inline uint64_t clock_now(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return timespec_to_ns(now);
}

/* For poll: how long until a time on the monotonic clock, which is UINT64_MAX for never. */
static inline int clock_timeout_ms(uint64_t deadline_ns)
{
    const uint64_t longest_ns = 60 * NS_PER_SECOND;
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    uint64_t left_ns = deadline_ns > now ? deadline_ns - now : 0;

    return (int)(((left_ns < longest_ns ? left_ns : longest_ns) + NS_PER_MS - 1) / NS_PER_MS);
}

static inline void clock_keep_earlier(uint64_t *deadline_ns, uint64_t other_ns)
{
    if (other_ns < *deadline_ns)
        *deadline_ns = other_ns;
}

/* How far `other` is ahead of `clock`, modulo 2^64. The quickest of several tries, since being
 * preempted between two readings would skew it. */
static inline uint64_t clock_difference(clockid_t other, clockid_t clock)
{
    uint64_t quickest = UINT64_MAX, difference = 0;

    for (int i = 0; i < 4; i++) {
        uint64_t before = clock_now(clock);
        uint64_t reading = clock_now(other);
        uint64_t taken = clock_now(clock) - before;

        if (taken < quickest) {
            quickest = taken;
            difference = reading - before - taken / 2;
        }
    }
    return difference;
}
