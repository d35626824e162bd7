/* Names native and kernel frames on a thread of its own, since debug files can be large. That
 * thread never touches the profile: its answers are applied when they are collected. */
#pragma once

#include "process/object.h"
#include "profile/profile.h"
#include "symbol/debug_source.h"

struct namer;

enum naming {
    NAMING_WITH_LINES,
    NAMING_BEFORE_LINES, /* a new object's frames are named at once, and again when DWARF is read */
    NAMING_BEFORE_OWN_LINES, /* the same, but only DWARF in the object itself, and not compressed */
    NAMING_WITHOUT_LINES,    /* reads no DWARF, and holds little in memory */
};

struct error *namer_start(struct profile *profile, const char *const *debug_dirs,
                          size_t debug_dir_count, enum naming naming,
                          struct namer **namer) MUST_CHECK;
void namer_free(struct namer *namer);
/* Before the first frame: see `native_symbols_be_generous`. */
void namer_be_generous(struct namer *namer);
/* Before the first frame. Frames whose debug file must be downloaded are named without it, and
 * again when it has come. */
void namer_use_source(struct namer *namer, struct debug_source *source);
/* Goes on in a profile that has the same objects. No answer may be outstanding. */
void namer_move_to(struct namer *namer, struct profile *profile);
/* For one in which they have other ids. */
void namer_forget_objects(struct namer *namer);
/* See `native_symbols_keep_only`. No answer may be outstanding, so that the thread is idle. */
void namer_keep_only(struct namer *namer, const struct map *files);

/* `object` is NULL for a kernel frame. */
void namer_add(struct namer *namer, uint32_t frame, struct code_object *object);
/* Hands over all that was added. */
void namer_submit(struct namer *namer);
/* Applies the answers that are ready, after waiting up to `wait_ns` for all of them. Returns
 * whether none is outstanding. */
bool namer_collect(struct namer *namer, uint64_t wait_ns);

struct late_names {
    bool are_awaited;  /* some frames wait for a download, which does not count as outstanding */
    uint64_t arrivals; /* grows when such frames have been named again */
};

struct late_names namer_late_names(const struct namer *namer);
