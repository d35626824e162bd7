/* Names native and kernel frames on a thread of its own, since debug files can be large. That
 * thread never touches the profile: its answers are applied when they are collected. */
#pragma once

#include "process/object.h"
#include "profile/profile.h"

struct namer;

struct error *namer_start(struct profile *profile, const char *const *debug_dirs,
                          size_t debug_dir_count, bool names_before_lines,
                          struct namer **namer) MUST_CHECK;
void namer_free(struct namer *namer);

/* `object` is NULL for a kernel frame. */
void namer_add(struct namer *namer, uint32_t frame, struct code_object *object);
/* Hands over all that was added. */
void namer_submit(struct namer *namer);
/* Applies the answers that are ready, after waiting up to `wait_ns` for all of them. Returns
 * whether none is outstanding. */
bool namer_collect(struct namer *namer, uint64_t wait_ns);
