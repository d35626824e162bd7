/* From a function of a profile to a script that counts and times its calls. */
#pragma once

#include "base/error.h"
#include "profile/tally.h"

struct call_measure {
    /* Each second it prints @calls, how many began in that second, and @latency_ns, a histogram of
     * all that have returned so far. A call within another of the same function counts too. At the
     * end come @latency_ns and @total_calls. */
    char *script;
    char *probe; /* where the function is entered */
    int pid;     /* to run it with, as -p does; or 0 for every process */
};

/* The one process in whose stacks a function is, or 0 if there are several. */
int call_measure_find_pid(const struct tally *tally, uint32_t function);

/* `function` is an id. `pid` is the one process in which it was seen, or 0. The error says why a
 * function cannot be measured. What only the traced machine can know, it finds when it compiles. */
struct error *call_measure_make(const struct profile *profile, uint32_t function, int pid,
                                struct call_measure *measure) MUST_CHECK;
void call_measure_deinit(struct call_measure *measure);
