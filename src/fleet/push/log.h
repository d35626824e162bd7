/* Where the threads of `hotline push` say what has changed. */
#pragma once

#include "base/error.h"

/* Both may be called on any thread. */
struct push_log {
    void (*notice)(const char *format, ...) PRINTF_LIKE(1, 2);
    void (*error)(const struct error *error);
};
