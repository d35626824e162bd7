/* Gives stacks and frames their ids, and makes rows of those that the store may lack. An id is a
 * hash of content, the same on every host and after every restart. */
#pragma once

#include "base/map.h"
#include "fleet/clickhouse/native.h"
#include "profile/profile.h"

/* The ids that the store has under one day. It forgets those that go unused, to stay within 4 MB.
 * All zeros is empty. */
struct sent_names {
    struct map recent;
    struct map older;
};

void sent_names_deinit(struct sent_names *sent);

struct name_writer {
    struct sent_names *sent;
    uint32_t day;
    struct native_block stacks;
    struct native_block frames;
    struct map written; /* the ids in those two */

    const struct profile *profile;
    VECTOR(uint64_t) frame_ids;   /* by the profile's frames; 0 until needed */
    VECTOR(uint64_t) path_hashes; /* likewise, by its stacks */
    VECTOR(uint32_t) path;
};

void name_writer_init(struct name_writer *names, struct sent_names *sent, uint32_t day);
void name_writer_deinit(struct name_writer *names);

/* The profile that the next calls refer to. The one before must still exist. */
void name_writer_use(struct name_writer *names, const struct profile *profile);
uint64_t name_writer_stack_id(struct name_writer *names, uint32_t thread_name, uint32_t stack);
/* To be called once the store has both blocks. */
void name_writer_mark_sent(struct name_writer *names);

/* Of text, continuing `hash`. */
uint64_t content_hash_text(uint64_t hash, const char *text);
