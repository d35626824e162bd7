/* Closing a probe waits for the kernel's readers to finish. Threads let those waits overlap. */
#pragma once

#include <stddef.h>

/* Starts on them in order, and returns when all are closed. */
void close_all(const int *fds, size_t count);
