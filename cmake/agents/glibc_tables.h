/* What list_glibc_names.c writes. Each table goes by number. */
#pragma once

struct naming {
    const char *name;
    const char *text;
};

extern const struct naming glibc_errors[], glibc_signals[];
extern const unsigned glibc_error_count, glibc_signal_count;
