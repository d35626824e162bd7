/* A server's folder for one capture. hotline's holds a profile. PerfLens's holds chunks: pieces of
 * `perf script` text, plain or compressed, which is also what its agents send. */
#pragma once

#include "import/import.h"

#define SESSION_PROFILE_NAME "profile"

/* What the chunks of one capture share. All zeros is ready. */
struct chunk_series {
    uint64_t count;
    bool has_origin;
    uint64_t origin_ns;
};

/* Adds to the profile's tables, counters and `new_samples`. What cannot be read becomes a notice.
 */
struct error *import_chunk(struct chunk_series *series, const void *data, size_t size,
                           struct profile *profile) MUST_CHECK;

/* For `import_profile`. False when the folder at `path` has no chunks. */
struct import;
bool session_folder_has_chunks(const char *path);
struct error *session_folder_read(struct import *import, const char *path) MUST_CHECK;
