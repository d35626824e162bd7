/* What the list of recordings says of each: PerfLens's metadata.json, with members of our own. */
#pragma once

#include "service/dataset.h"

#include <jansson.h>

/* For a recording that begins now. */
json_t *metadata_new(const char *id, const char *agent, const char *name);
/* Brings its counts up to date. The caller holds the dataset's lock. */
void metadata_describe(json_t *metadata, struct dataset *dataset);
/* What the API gives, with every member present and of its type, whatever was stored. */
json_t *metadata_present(json_t *stored, uint64_t size, bool is_live);
