/* Reads any part of a zstd stream in a file. A zstd decoder's state is megabytes, too much to save
 * restart points, so what has been unpacked so far is kept in a nameless temporary file. */
#pragma once

#include "obj/packed_data.h"

struct zstd_stream;

struct zstd_stream *zstd_stream_open(struct packed_data data);
void zstd_stream_close(struct zstd_stream *stream);
size_t zstd_stream_memory(const struct zstd_stream *stream);

bool zstd_stream_read(struct zstd_stream *stream, uint64_t offset, uint8_t *out, size_t size);
