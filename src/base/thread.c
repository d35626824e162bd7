#include "base/thread.h"

#include "base/clock.h"

#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

static const int RAISED_NICE = -10;

static pthread_once_t nice_is_read = PTHREAD_ONCE_INIT;
static int original_nice;

int thread_start_without_signals(pthread_t *thread, void *(*run)(void *), void *context)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);

    int number = pthread_create(thread, NULL, run, context);

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return number;
}

static void read_nice(void)
{
    original_nice = getpriority(PRIO_PROCESS, (id_t)gettid());
}

void thread_raise_priority(void)
{
    pthread_once(&nice_is_read, read_nice);
    if (original_nice > RAISED_NICE)
        setpriority(PRIO_PROCESS, (id_t)gettid(), RAISED_NICE);
}

void thread_restore_priority(void)
{
    pthread_once(&nice_is_read, read_nice);
    setpriority(PRIO_PROCESS, (id_t)gettid(), original_nice);
}

void condition_init_monotonic(pthread_cond_t *condition)
{
    pthread_condattr_t monotonic;

    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &monotonic);
    pthread_condattr_destroy(&monotonic);
}

bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t deadline_ns)
{
    struct timespec deadline = ns_to_timespec(deadline_ns);

    return pthread_cond_timedwait(condition, mutex, &deadline) == 0;
}
