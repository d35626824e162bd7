/* The ways into `hotline trace` that do not go through its name. */
#pragma once

#include <stdbool.h>

/* Runs it if the binary was invoked as `bpftrace`, or has a script attached. Returns whether it
 * did. `arguments` starts with the program's name. */
bool trace_takes_over(char **arguments, int *status);
