/* Fills a profile from a live target. The owner's loop calls `capture_process` when there is
 * something to do, and may use the profile between calls. */
#pragma once

#include "profile/profile.h"
#include "sample/sampler.h"

struct capture_options {
    struct sample_request request;
    const char *description; /* of the target, for the profile */
    const char *const *debug_dirs;
    size_t debug_dir_count;
    bool names_before_lines; /* name a new object's frames at once, and again when DWARF is read */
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

/* Brings samples, counters, losses and names up to date, waiting up to `wait_ns` for names. Returns
 * whether every frame is named. */
bool capture_settle(struct capture *capture, uint64_t wait_ns);
/* Takes only the names that have come. Returns whether all that were asked for have. */
bool capture_collect_names(struct capture *capture);
/* Ends sampling. `capture_settle` takes in what is left. */
void capture_stop(struct capture *capture);

struct capture_totals {
    uint64_t samples;
    uint64_t truncated;
    uint64_t lost;
};

struct capture_totals capture_totals(const struct capture *capture);
