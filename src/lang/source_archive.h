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
    bool omits_system_headers; /* each machine reads its own */
    bool refuses_imports;      /* the script came as bare text, so nothing is beside it */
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
/* Copies the requests and the sources into `arena`, to outlive the one that they were read into. */
void source_archive_move(struct source_archive *archive, struct arena *arena);
/* The first source that was added for the request, or NULL. `archive` may be NULL. */
const struct source *source_archive_find(const struct source_archive *archive, const char *request);
/* A header that two paths led to must stay one source, as `#pragma once` needs. Or NULL. */
const struct source *source_archive_named(const struct source_archive *archive, const char *name);
/* Each call gives the next source that was added for the request, and then NULL. */
const struct source *source_archive_take(struct source_archive *archive, const char *request);
