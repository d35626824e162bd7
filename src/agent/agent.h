/* The part of hotline that runs on a device: it takes commands, samples, and streams. It neither
 * prints nor handles signals, so a server runs one on a thread as its own machine's device. */
#pragma once

#include "base/error.h"
#include "sample/request.h"

#include <stdint.h>

#define AGENT_PROGRAM "hotline-agent"

enum {
    AGENT_FREQUENCY = 99,
    AGENT_FREQUENCY_LIMIT = 100000,
    AGENT_ROUND_SECONDS = 8,
    AGENT_BUFFER_SAMPLES = 1 << 16,
};

struct agent_log {
    void (*write)(void *context, const char *line); /* may be NULL */
    void *context;
};

/* What to sample: one of the first three. */
struct agent_order {
    uint32_t pid;
    bool all;
    const char *cgroup;
    const char *const *events; /* none means cpu-clock */
    size_t event_count;
    enum sampler_choice sampler;
    enum sample_mode mode;
    uint64_t frequency;
};

/* Where newer builds are published. */
struct update_source {
    const char *url;         /* of a folder; NULL when none is set */
    const char *authorities; /* a PEM file, or NULL for the system's */
    bool is_possible;        /* this program is hotline-agent, rather than the whole of hotline */
};

struct agent_options {
    struct agent_order order; /* for what a `start` command leaves out */
    uint64_t round_ns;
    size_t buffer_samples; /* how many may wait for the server to store them */
    bool reads_lines; /* from DWARF, for which it takes the memory that `hotline record` does */
    bool allows_trace;
    bool allows_unsafe;
    bool always_compiles; /* checks scripts and lists probes even if it may not trace */
    struct update_source update;
    int stop_fd; /* becomes readable when the agent should end; may be -1 */
    struct agent_log log;
};

/* How it meets its server: by listening or by dialling. */
struct agent_meeting {
    const char *pairing_code;
    int listener; /* borrowed; -1 to dial */
    const char *host;
    uint16_t port;
};

/* Serves one server at a time, until it is told to stop. */
struct error *agent_run(const struct agent_options *options,
                        const struct agent_meeting *meeting) MUST_CHECK;

/* Serves the one peer at the other end of `fd`, a socket that never leaves this process, until that
 * end is closed. Takes over `fd`. */
struct error *agent_run_in_process(int fd, bool allows_trace, struct agent_log log) MUST_CHECK;

/* Samples for `rounds` rounds with no server, and writes the stream to `path`, which may be "-". */
struct error *agent_write_file(const struct agent_options *options, const char *path,
                               uint64_t rounds) MUST_CHECK;

/* Replaces this program's file with the published build, unless it is that already. The caller
 * frees `*outcome`, a sentence. It gives up when `cancel_fd`, which may be -1, is readable. */
struct error *agent_update(const struct update_source *source, int cancel_fd,
                           char **outcome) MUST_CHECK;

void agent_say(const struct agent_log *log, const char *format, ...) PRINTF_LIKE(2, 3);
