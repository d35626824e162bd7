/* The kernel's list of tracepoints. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Opens tracefs's `events` folder. Where tracefs is not mounted, this uses a mount that is attached
 * nowhere, which nobody else sees and which goes with the descriptor. */
struct error *tracefs_open_events(int *events_fd) MUST_CHECK;
/* Opens another of its files for reading, likewise. -1 sets errno. */
int tracefs_open_file(const char *name);

/* `name` is "GROUP:NAME". An unknown one gets a hint that lists its neighbours. */
struct error *tracefs_find_tracepoint(const char *name, uint64_t *id) MUST_CHECK;
