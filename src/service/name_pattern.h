/* Finds the names that match a regular expression from a client, which may be hostile. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

enum {
    PATTERN_LENGTH_LIMIT = 256
};

/* `pattern` is POSIX extended syntax with \w, \s, \b and \d, and ignores case. `*is_marked` is by
 * string, covers the names of functions and threads, and is for the caller to free. A pattern that
 * is wrong or too costly is a usage error. */
struct error *mark_matching_names(const struct profile *profile, const char *pattern,
                                  bool **is_marked) MUST_CHECK;
