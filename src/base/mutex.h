/* A lock that is held to the end of the scope. */
#pragma once

#include "base/memory.h"

#include <pthread.h>

static inline pthread_mutex_t *mutex_taken(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void mutex_give_back(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

#define HOLD_MUTEX(mutex) \
    CLEANUP(mutex_give_back) __attribute__((unused)) pthread_mutex_t *held = mutex_taken(mutex)
