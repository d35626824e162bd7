/* The stacks of some tallies in depth-first order, so that all that a stack leads to is the run of
 * rows after it. It takes a few straight passes and no hashing, so each view makes its own. */
#pragma once

#include "profile/call_tree.h"

/* What is shown for a function of a frame, for a cut, or for a thread. */
struct shown_name {
    uint32_t text;     /* a string; 0 shows as "[unknown]" */
    uint32_t function; /* 0 for a cut or a thread */
    enum label_style style : 8;
    bool is_innermost; /* of its frame */
    bool is_outermost;
};

/* A frame's names lie side by side, innermost first. */
struct name_span {
    uint32_t innermost;
    uint32_t outermost;
};

struct outline_row {
    uint32_t frame;
    uint32_t parent;
    uint32_t end; /* the first row that it does not lead to */
};

struct outline {
    struct profile *profile;
    VECTOR(struct outline_row) rows; /* row 0 is the root, and has no frame */
    VECTOR(struct shown_name) names; /* name 0 is the root's */
    struct name_span *spans;         /* by frame */
    uint32_t *thread_names;          /* by thread; threads that are called the same share one */
    uint32_t *rows_by_stack;
};

/* `other` may be NULL. `profile` is the tallies': it gains rows for frames with no name. */
void outline_init(struct outline *outline, struct profile *profile, const struct tally *tally,
                  const struct tally *other);
void outline_deinit(struct outline *outline);
#define SCOPED_OUTLINE(name) CLEANUP(outline_deinit) struct outline name = {0}

/* An empty stack has a row that shows as "[unknown]", unless it is a folded line with one name. */
static inline uint32_t outline_row_of(const struct outline *outline, uint32_t stack,
                                      uint32_t thread)
{
    return stack || outline->profile->threads.items[thread].tid ? outline->rows_by_stack[stack] : 0;
}

static inline struct name_span outline_names_of(const struct outline *outline, uint32_t row)
{
    return outline->spans[outline->rows.items[row].frame];
}

static inline const char *outline_text(const struct outline *outline, uint32_t name)
{
    uint32_t text = outline->names.items[name].text;

    return text ? profile_text(outline->profile, text) : "[unknown]";
}

/* By row: whether it, or one that leads to it, has a text that `is_marked`. The caller frees it. */
bool *outline_find_marked(const struct outline *outline, const bool *is_marked);

struct name_path {
    VECTOR(uint32_t) names; /* outermost first */
};

void name_path_deinit(struct name_path *path);
/* Replaces the content of `path`. */
void outline_path(const struct outline *outline, uint32_t row, struct name_path *path);
