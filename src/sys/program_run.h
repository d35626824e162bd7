/* Runs a program to its end, for what it prints. Any thread may, at any time. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct program_run {
    const char *const *arguments; /* the first is searched for; NULL ends them */
    int input_fd;                 /* -1 for an empty input */
    uint64_t timeout_ns;          /* 0 for none */
};

/* Its errors go to ours. Any exit status but 0 is an error, and so is more than 64 KB of output. */
struct error *program_run(const struct program_run *run, struct buffer *output) MUST_CHECK;
