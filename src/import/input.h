/* The bytes of a file or a pipe, with any compression undone, seen through a moving window. */
#pragma once

#include "base/buffer.h"
#include "import/import.h"

struct input {
    const uint8_t *at; /* the reader moves this on, up to `end` */
    const uint8_t *end;
    char *fault; /* why it ended before it should have, or NULL */

    struct buffer window;
    uint64_t produced;
    bool is_ended;

    /* It reads either a descriptor, or another input through a decoder. */
    int fd;
    uint64_t file_size; /* 0 unless it is a regular file */
    struct import_progress progress;
    struct input *inner;
    const struct decoder *decoder;
    void *decoder_state;
    uint64_t size_limit; /* of what it decodes, or 0 */
    bool is_at_boundary; /* between the streams that it decodes */
};

/* `name` is for messages. */
struct error *input_open(const char *path, const char *name, struct import_progress progress,
                         struct input **input) MUST_CHECK;
/* Borrows `data`. Decompression ends with a fault after `size_limit` bytes. */
struct input *input_of_memory(const void *data, size_t size, uint64_t size_limit);
void input_close(struct input *input);

static inline size_t input_left(const struct input *input)
{
    return (size_t)(input->end - input->at);
}

/* Of `at`, in the decoded bytes. */
static inline uint64_t input_offset(const struct input *input)
{
    return input->produced - input_left(input);
}

/* Returns how many bytes the window has, which is less than `size` only at the end. May move it. */
size_t input_fill(struct input *input, size_t size);
/* Returns whether there were that many. */
bool input_skip(struct input *input, uint64_t size);

/* For formats that seek, before anything is skipped. What is not a plain file is copied to a
 * temporary one, which the input then reads from its start. The input keeps `*fd`. */
struct error *input_as_file(struct input *input, const char *name, int *fd) MUST_CHECK;

/* Whether data has grown beyond what any real profile does when it is decompressed. */
bool exceeds_expansion_limit(uint64_t packed, uint64_t unpacked);
#define EXPANSION_LIMIT_TEXT \
    "it decompresses to more than the limit of 256 MiB plus 2,000 times its size"
