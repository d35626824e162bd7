/* Fills a profile from a live target. The owner's loop calls `capture_process` when there is
 * something to do, and may use the profile between calls. */
#pragma once

#include "capture/namer.h"
#include "sample/sampler.h"

/* Told of each record once it has been applied, and so after a sample has joined the profile. */
struct capture_observer {
    void (*see)(void *context, const struct record_batch *batch, const struct record *record);
    void *context;
};

struct capture_options {
    struct sample_request request;
    const char *description; /* of the target, for the profile */
    const char *const *debug_dirs;
    size_t debug_dir_count;
    struct debug_source *debug_source; /* may be NULL */
    enum naming naming;
    bool spares_jvms;                 /* none is asked to write its perf map */
    struct capture_observer observer; /* may be zeros */
};

struct capture;

/* Follows the target from here on, without sampling it yet. What `options` points to, and the
 * profile, must outlive the capture. */
struct error *capture_open(const struct capture_options *options, const struct procfs *procfs,
                           struct profile *profile, struct capture **capture) MUST_CHECK;
void capture_close(struct capture *capture);

struct sampler_facts capture_describe(const struct capture *capture);

void capture_start(struct capture *capture);
/* Readable when `capture_process` has work. */
int capture_fd(const struct capture *capture);
void capture_process(struct capture *capture);
/* The same in slices, for an owner that has keys to answer. It stops at `deadline_ns`, and the next
 * call goes on from there. Returns whether it got to the end. With `up_to_now` it does not wait for
 * the descriptor to have been readable. */
bool capture_advance(struct capture *capture, bool up_to_now, uint64_t deadline_ns);

/* Brings samples, counters, losses and names up to date, waiting up to `wait_ns` for names unless
 * blocked threads must be looked at meanwhile. Returns whether every frame is named. */
bool capture_settle(struct capture *capture, uint64_t wait_ns);
/* The same for samples and names alone, which is cheaper where there are many threads. */
bool capture_catch_up(struct capture *capture, uint64_t wait_ns);
/* Takes only the names that have come. Returns whether all that were asked for have. */
bool capture_collect_names(struct capture *capture);
struct late_names capture_late_names(const struct capture *capture);
/* Ends sampling. `capture_settle` takes in what is left. */
void capture_stop(struct capture *capture);

void capture_set_paused(struct capture *capture, bool is_paused);
/* On failure it goes on at the old rate. */
struct error *capture_set_frequency(struct capture *capture, uint64_t frequency) MUST_CHECK;
/* While the profile has this many new samples, further ones are counted as lost. */
void capture_limit_samples(struct capture *capture, size_t limit);
/* Whether a frame lacks a name that a runtime may still write. A move leaves it unknown. */
bool capture_awaits_runtime(const struct capture *capture);
/* Goes on in an empty profile, so that the old tables can be freed. Every frame must be named. */
void capture_move_to(struct capture *capture, struct profile *profile);
/* The same, but its objects go too, and get new ids when they are sampled again. */
void capture_move_to_afresh(struct capture *capture, struct profile *profile);
/* Closes the files that no process has used since the last call, as they keep their file systems
 * busy. Every frame must be named. */
void capture_release_idle_files(struct capture *capture);
/* A process is followed until a moment after its exit. */
bool capture_follows(const struct capture *capture, uint32_t pid);

struct capture_totals {
    uint64_t samples;
    uint64_t truncated;
    uint64_t lost;
    uint64_t dropped; /* those of the lost that `capture_limit_samples` left no room for */
};

struct capture_totals capture_totals(const struct capture *capture);
