/* The files that a script's imports and includes led to, kept so that it can be read again on a
 * machine that lacks them. */
#pragma once

#include "base/vector.h"
#include "lang/source.h"

struct archived_source {
    const char *request; /* how it was asked for */
    const struct source *source;
    bool was_taken;
};

struct source_archive {
    /* Readers add what they read to an open archive, and read only from a sealed one. */
    bool is_sealed;
    VECTOR(struct archived_source) entries;
};

void source_archive_deinit(struct source_archive *archive);

static inline bool source_archive_is_sealed(const struct source_archive *archive)
{
    return archive && archive->is_sealed;
}

/* Copies neither the request nor the source. Does nothing if `archive` is NULL. */
void source_archive_add(struct source_archive *archive, const char *request,
                        const struct source *source);
/* The first source that was added for the request, or NULL. `archive` may be NULL. */
const struct source *source_archive_find(const struct source_archive *archive, const char *request);
/* Each call gives the next source that was added for the request, and then NULL. */
const struct source *source_archive_take(struct source_archive *archive, const char *request);
