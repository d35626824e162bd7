/* Starting threads, their priority, and waiting for them up to a time. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* The thread blocks all signals, whatever its starter does. Returns an errno, or 0. */
int thread_start_without_signals(pthread_t *thread, void *(*run)(void *), void *context);

/* So that a busy machine does not starve the calling thread. Only root may; others stay as they
 * are. The threads and programs that it starts inherit it. */
void thread_raise_priority(void);
/* Gives the calling thread the priority that the program had before any was raised. */
void thread_restore_priority(void);

/* For condition_wait_until, whose times are on the monotonic clock. */
void condition_init_monotonic(pthread_cond_t *condition);
/* Returns false if the time came first. */
bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t deadline_ns);
