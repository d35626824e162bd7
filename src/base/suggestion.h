/* "Did you mean": finds the known word that a mistyped one is closest to. */
#pragma once

#include <stddef.h>

struct suggestion {
    const char *typed;
    const char *best; /* NULL while no candidate was close */
    size_t distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *candidate);
