/* Starting threads, and waiting for them up to a time. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* The thread blocks all signals, whatever its starter does. Returns an errno, or 0. */
int thread_start_without_signals(pthread_t *thread, void *(*run)(void *), void *context);

/* For condition_wait_until, whose times are on the monotonic clock. */
void condition_init_monotonic(pthread_cond_t *condition);
/* Returns false if the time came first. */
bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t deadline_ns);
