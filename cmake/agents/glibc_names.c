/* A script prints the same through an agent as it does locally, so these replace musl's words. */
#include "glibc_names.h"

#include "glibc_tables.h"

#include <stdio.h>
#include <string.h>

const char *strerrorname_np(int number)
{
    return (unsigned)number < glibc_error_count ? glibc_errors[number].name : NULL;
}

const char *strerrordesc_np(int number)
{
    return (unsigned)number < glibc_error_count ? glibc_errors[number].text : NULL;
}

char *strerror(int number)
{
    static _Thread_local char unknown[32];

    if (strerrordesc_np(number))
        return (char *)strerrordesc_np(number);
    snprintf(unknown, sizeof(unknown), "Unknown error %d", number);
    return unknown;
}

const char *sigabbrev_np(int number)
{
    return (unsigned)number < glibc_signal_count ? glibc_signals[number].name : NULL;
}

char *strsignal(int number)
{
    return (char *)((unsigned)number < glibc_signal_count ? glibc_signals[number].text
                                                          : "Unknown signal");
}
