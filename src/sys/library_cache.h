/* The dynamic linker's list of shared libraries, /etc/ld.so.cache. */
#pragma once

#include <stdbool.h>

/* Offers each library's path, best first, until `take` returns true. Returns whether it did. */
bool library_cache_search(int fd, bool (*take)(void *context, const char *path), void *context);
