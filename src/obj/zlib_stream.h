/* Reads any part of a zlib stream in a file, inflating no further than that part. Restart points
 * noted on the way make going back cheap, in about a megabyte however long the stream is. When
 * reads jump about so much that even that is costly, the bytes are kept in a temporary file. */
#pragma once

#include "obj/elf_file.h"
#include "obj/packed_data.h"

struct zlib_stream;

struct zlib_stream *zlib_stream_open(struct packed_data data);
void zlib_stream_close(struct zlib_stream *stream);
size_t zlib_stream_memory(const struct zlib_stream *stream);
bool zlib_stream_has_store(const struct zlib_stream *stream);

bool zlib_stream_read(struct zlib_stream *stream, uint64_t offset, uint8_t *out, size_t size);
