/* A call that may block, made on a thread so that sampling and the link go on meanwhile. */
#pragma once

#include "base/error.h"

#include <pthread.h>

/* All zeros is idle. */
struct errand {
    bool is_running;
    struct error *(*run)(void *context, int cancel_fd);
    void *context;
    struct error *result;
    pthread_t thread;
    int sockets[2]; /* ours and the thread's; each end shuts its own to wake the other */
};

/* `run` should return soon after `cancel_fd` becomes readable. */
struct error *errand_start(struct errand *errand, struct error *(*run)(void *, int),
                           void *context) MUST_CHECK;
/* Readable when the call has returned. -1 while idle. */
int errand_fd(const struct errand *errand);
/* Cancels the call if it is still under way, waits for it, and returns what it did. */
struct error *errand_finish(struct errand *errand) MUST_CHECK;
