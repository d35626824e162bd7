/* A batch as it waits on disk. docs/fleet.md describes the format. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "fleet/batch.h"

#define BATCH_FILE_MAGIC "hotbatch"
#define BATCH_FILE_SIZE_LIMIT (64 * MIB)

enum {
    BATCH_FILE_VERSION = 1
};

/* Replaces the content of `file`. */
struct error *batch_file_write(const struct batch *batch, struct buffer *file) MUST_CHECK;
/* Fills an empty batch, whose ids can then be trusted. */
struct error *batch_file_read(const void *file, size_t size, struct batch *batch) MUST_CHECK;
