/* The folder of recordings. Each is a folder that is named by its id and has a metadata.json, as
 * PerfLens's sessions are, so both kinds can lie side by side. Other processes may use it too. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <jansson.h>

struct error *archive_create(const char *folder) MUST_CHECK;

/* An id for a recording that begins now. `key` tells it from all others. The caller frees it. */
char *archive_new_id(const char *label, const char *key);
/* `text` as a part of an id, for the caller to free. */
char *archive_plain_label(const char *text);
/* The metadata, as it is stored, of the recording that was given this key. Or NULL. */
json_t *archive_find(const char *folder, const char *key);

/* For the caller to free. Fails for an id that is not that of a folder in the archive. */
struct error *archive_path(const char *folder, const char *id, char **path) MUST_CHECK;
struct error *archive_missing(const char *id) RETURNS_ERROR;

/* An object, or NULL. */
json_t *archive_read_json(const char *path, const char *name, size_t size_limit);
/* Of the recording in the folder at `path`, as it is stored. Or NULL. */
json_t *archive_read_metadata(const char *path);
struct error *archive_write_metadata(const char *path, const json_t *metadata) MUST_CHECK;
uint64_t archive_size(const char *path);

/* An object of every recording's stored metadata, by id. */
json_t *archive_list(const char *folder);
struct error *archive_remove(const char *path) MUST_CHECK;
