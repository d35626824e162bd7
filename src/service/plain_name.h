/* A function's name without what a compiler adds to it, which changes from build to build. */
#pragma once

#include <stddef.h>

/* How much of `name` is left: "parse" of "parse.isra.0" and of "parse [clone .cold]". */
size_t plain_name_length(const char *name);
