/* A profile that someone is looking at: live from a target, or read from a file. Nothing here waits
 * for names, so whoever draws it is never held up. */
#pragma once

#include "capture/capture.h"
#include "import/import.h"
#include "profile/recording_writer.h"
#include "service/timeline.h"

enum inspection_state {
    INSPECTION_SAMPLING,
    INSPECTION_TARGET_EXITED,
    INSPECTION_TIME_IS_UP,
    INSPECTION_OF_FILE,
};

/* A few times a second, a round brings what is shown up to date. Keys are answered between steps.
 */
enum round_step {
    ROUND_NOT_DUE,
    ROUND_GATHERING,
    ROUND_AWAITING_NAMES, /* for a moment */
    ROUND_PLACING,        /* the new samples in the tree */
};

struct live_options {
    struct target target; /* a process or the system */
    enum sampler_choice sampler;
    bool is_native_only;
    enum sample_mode mode;
    bool spares_jvms;
    uint64_t frequency;   /* 0 for the default */
    uint64_t duration_ns; /* 0 for no limit */
    const char *const *debug_dirs;
    size_t debug_dir_count;
    struct debuginfod *debuginfod; /* may be NULL */
};

struct inspection {
    struct profile profile;
    struct tally tally; /* of all threads, and never frozen */
    struct live_tree tree;
    struct sample_log *log;
    struct timeline timeline;
    enum inspection_state state;
    bool is_complete;
    bool is_frozen;    /* the tree stands still, while sampling goes on */
    uint64_t shown_ns; /* the tree holds the samples from before this */
    uint64_t truncated;
    struct file_view *target_view; /* of a process's files; else NULL */

    struct live_options options;
    struct procfs procfs;
    struct event_kind event;
    struct capture *capture;       /* NULL once all is taken in and named */
    struct settled_rows submitted; /* what has been sent for naming */
    enum round_step step;
    bool has_backlog;            /* of samples, which are taken in a slice at a time */
    bool is_named;               /* all of this round's frames */
    uint64_t late_names;         /* the arrivals that the tree has seen */
    struct symbol_places places; /* of a file */
    bool awaits_downloads;       /* for a file */
    uint64_t due_ns;
    uint64_t end_ns;
};

/* What `options` points to must outlive the inspection. */
struct error *inspection_open_live(const struct live_options *options,
                                   struct inspection **inspection) MUST_CHECK;
struct error *inspection_open_file(const char *path, const struct import_options *options,
                                   struct inspection **inspection) MUST_CHECK;
void inspection_close(struct inspection *inspection);

/* `inspection_work` has something to do when this descriptor, which may be -1, is readable, and at
 * this time on the monotonic clock. */
int inspection_fd(const struct inspection *inspection);
uint64_t inspection_due_ns(const struct inspection *inspection);
/* Sets `*has_news` when there is something new to show. */
struct error *inspection_work(struct inspection *inspection, bool *has_news) MUST_CHECK;
/* Ends sampling early. */
void inspection_stop(struct inspection *inspection);

void inspection_freeze(struct inspection *inspection, bool is_frozen);
/* 0 shows all. */
void inspection_show_thread(struct inspection *inspection, uint32_t tid);
/* The tree starts again, so its ids change. */
struct error *inspection_show_event(struct inspection *inspection, uint32_t event) MUST_CHECK;

/* Saves the samples that the tree shows, and those of other events beside them. */
struct error *inspection_save(struct inspection *inspection, const struct recording_options *file,
                              uint64_t *samples) MUST_CHECK;
