/* A growing profile as a series of compressed batches. Each batch has its samples, the rows that
 * they need and that the stream has not carried yet, new names, and the facts that have changed:
 * counters, losses, properties, notices and times.
 *
 * Samples are numbered from the start of the capture, so a new stream can take over from a broken
 * one and nothing is doubled. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "profile/profile.h"

struct stream_encoder;

/* `profile` must outlive the encoder. */
struct stream_encoder *stream_encoder_new(const struct profile *profile);
/* Accepts NULL. */
void stream_encoder_free(struct stream_encoder *encoder);

/* Tells it of frames that got a name, as `newly_named` lists them. */
void stream_encoder_note_names(struct stream_encoder *encoder, const uint32_t *frames,
                               size_t count);
/* Appends one batch that fits a message, and returns how many of the samples it holds. The first of
 * them has the number `first`. With no samples and no other news, it appends nothing, so call it
 * until then. Times travel as whole microseconds, and `repeats` does not. */
size_t stream_encode(struct stream_encoder *encoder, const struct sample *samples, size_t count,
                     uint64_t first, struct buffer *batch);

struct stream_decoder;

/* `profile` may hold what earlier streams of the capture brought, and must outlive the decoder. */
struct stream_decoder *stream_decoder_new(struct profile *profile);
/* Accepts NULL. */
void stream_decoder_free(struct stream_decoder *decoder);

/* Adds to the profile's tables, `new_samples` and `newly_named`. Samples numbered below `*next` are
 * skipped, and `*next` is moved on. The batch may be hostile; an error ends the stream. */
struct error *stream_decode(struct stream_decoder *decoder, const uint8_t *batch, size_t size,
                            uint64_t *next) MUST_CHECK;

/* A stream as a file, which `hotline report` reads: a header, then messages. MESSAGE_CAPTURE begins
 * a new stream, and MESSAGE_END marks the file as complete. */
#define STREAM_FILE_MAGIC "\x89hotline stream\n"
void stream_file_append_header(struct buffer *file);
void stream_file_append_message(struct buffer *file, unsigned kind, const void *data, size_t size);
/* It follows each message, and covers its header and payload. */
uint32_t stream_file_checksum(const uint8_t *message, size_t size);
