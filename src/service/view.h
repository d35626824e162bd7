/* A dataset as it stood at one moment, narrowed by a filter. It has its own copy of the profile's
 * tables, so whatever is worked out from it holds up no capture. */
#pragma once

#include "service/analysis.h"
#include "service/dataset.h"

enum event_rule {
    ONE_EVENT,       /* an error with ENOENT if none fits the name, and ENOTUNIQ if several do */
    MATCHING_EVENTS, /* all that fit, which may be none */
    EVERY_EVENT,
};

/* The strings must outlive the view. */
struct view_filter {
    /* NULL for the default. "cycles" falls back on "cpu-clock", as it does in perf. */
    const char *event;
    enum event_rule event_rule;
    bool prefers_cycles; /* as the default */
    const char *thread;  /* a name or an id; NULL for all */
    bool has_tid;
    uint32_t tid;
    struct time_range time;
    enum weighting weighting;
    bool merges_threads; /* see `struct tally_request` */
};

struct view {
    struct analysis analysis;
    struct dataset *dataset;
    uint64_t end_ns;           /* of the capture: after its last sample */
    uint64_t captured_samples; /* whatever the filter */
    uint64_t *thread_weights;  /* by thread, even if the tally merges them */

    bool *is_event_wanted;
    char tid_text[16];
    /* How far the dataset's store had come. */
    size_t key_count;
    size_t block_count;
    size_t last_block_size;
};

/* Takes the dataset's lock for a moment. The view may not move, and needs `view_close` also after a
 * failure. A thread that the profile lacks gives an empty view, since it may yet appear. */
struct error *view_open(struct view *view, struct dataset *dataset,
                        const struct view_filter *filter) MUST_CHECK;
/* Accepts all zeros. */
void view_close(struct view *view);
#define SCOPED_VIEW(name) CLEANUP(view_close) struct view name = {0}

/* The filter's time, cut to that of the capture. */
struct time_range view_time(const struct view *view);

/* Reads the samples that the dataset had when the view was opened. */
struct view_cursor {
    const struct view *view;
    VECTOR(struct sample_key) keys;
    struct sample_batch batch; /* may also hold samples that the filter does not pass */
    size_t next_block;
    struct buffer room;
};

struct view_cursor view_cursor_new(const struct view *view);
void view_cursor_deinit(struct view_cursor *cursor);
#define SCOPED_VIEW_CURSOR(name, view) \
    CLEANUP(view_cursor_deinit) struct view_cursor name = view_cursor_new(view)

/* The batch is empty at the end. */
struct error *view_cursor_advance(struct view_cursor *cursor) MUST_CHECK;

static inline bool view_passes_key(const struct view *view, const struct sample_key *key)
{
    return view->is_event_wanted[key->event] &&
           view->analysis.tally.is_thread_selected.items[key->thread];
}

/* Gives `sink` the samples that the filter passes. */
struct error *view_read(const struct view *view, sample_sink *sink, void *context) MUST_CHECK;
