/* Whole buffers to and from gzip. Both append to `out`. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

bool gzip_is_packed(const uint8_t *data, size_t size);
/* At the quickest level. */
bool gzip_pack(const uint8_t *data, size_t size, struct buffer *out);
/* For our own files, so there is no limit on what they grow to. */
bool gzip_unpack(const uint8_t *data, size_t size, struct buffer *out);
