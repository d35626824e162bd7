#include "profile/sample_log.h"

#include "base/clock.h"
#include "base/file.h"
#include "profile/recording_format.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    CHUNK_SAMPLES = 4096
};

struct logged_chunk {
    struct chunk_range range;
    uint64_t offset;
    size_t size;
    uint8_t *packed; /* when it is not in the file */
};

struct sample_log {
    const struct profile *profile;
    int fd;
    uint64_t file_size;
    VECTOR(struct logged_chunk) chunks;
    VECTOR(struct sample) tail;
    VECTOR(struct sample) sums; /* those with repeats, which a chunk cannot hold */

    size_t unpacked_number; /* counted from 1 */
    VECTOR(struct sample) unpacked;
    struct block_reader reader;
    ZSTD_CCtx *compressor;
};

struct sample_log *sample_log_new(const struct profile *profile)
{
    struct sample_log *log = xcalloc(1, sizeof(*log));
    const char *folder = getenv("TMPDIR");

    log->profile = profile;
    log->fd = open(folder && *folder ? folder : "/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    log->compressor = ZSTD_createCCtx();
    return log;
}

void sample_log_free(struct sample_log *log)
{
    if (!log)
        return;
    VECTOR_EACH (chunk, &log->chunks)
        free(chunk->packed);
    VECTOR_FREE(&log->chunks);
    VECTOR_FREE(&log->tail);
    VECTOR_FREE(&log->sums);
    VECTOR_FREE(&log->unpacked);
    block_reader_deinit(&log->reader);
    ZSTD_freeCCtx(log->compressor);
    fd_close(&log->fd);
    free(log);
}

static struct error *seal_tail(struct sample_log *log)
{
    SCOPED_BLOCK_WRITER(block, &chunk_layout);
    SCOPED_BUFFER(packed);
    struct logged_chunk chunk = {.range = chunk_encode(log->tail.items, log->tail.count, &block),
                                 .offset = log->file_size};

    TRY(block_pack(&block, log->compressor, &packed));
    chunk.size = packed.size;
    if (pwrite(log->fd, packed.data, packed.size, (off_t)chunk.offset) == (ssize_t)packed.size)
        log->file_size += packed.size;
    else
        chunk.packed = memcpy(xmalloc(packed.size), packed.data, packed.size);
    VECTOR_PUSH(&log->chunks, chunk);
    log->tail.count = 0;
    return NULL;
}

struct error *sample_log_add(void *context, const struct sample *samples, size_t count)
{
    struct sample_log *log = context;

    for (size_t i = 0; i < count; i++) {
        if (samples[i].repeats)
            VECTOR_PUSH(&log->sums, samples[i]);
        else
            VECTOR_PUSH(&log->tail, samples[i]);
        if (log->tail.count == CHUNK_SAMPLES)
            TRY(seal_tail(log));
    }
    return NULL;
}

static struct error *unpack(struct sample_log *log, size_t index)
{
    const struct logged_chunk *chunk = &log->chunks.items[index];
    const uint8_t *packed = chunk->packed;
    SCOPED_BUFFER(stored);

    if (log->unpacked_number == index + 1)
        return NULL;
    log->unpacked_number = 0;
    if (!packed) {
        packed = buffer_reserve(&stored, chunk->size);
        if (fd_read_at(log->fd, stored.data, chunk->size, chunk->offset) != chunk->size)
            return error_system(errno, "cannot read samples back from a temporary file");
    }
    VECTOR_RESIZE(&log->unpacked, CHUNK_SAMPLES);
    TRY(block_unpack(&log->reader, &chunk_layout, packed, chunk->size));
    TRY(chunk_decode(&log->reader, log->profile, chunk->range, log->unpacked.items, CHUNK_SAMPLES));
    log->unpacked_number = index + 1;
    return NULL;
}

struct error *sample_log_read(struct sample_log *log, struct time_range range, sample_sink *sink,
                              void *context)
{
    if (log->sums.count)
        TRY(sink(context, log->sums.items, log->sums.count));
    for (size_t i = 0; i < log->chunks.count; i++) {
        struct chunk_range held = log->chunks.items[i].range;

        if (held.last_us < range.from_ns / NS_PER_US || held.first_us > range.to_ns / NS_PER_US)
            continue;
        TRY(unpack(log, i));
        TRY(sink(context, log->unpacked.items, log->unpacked.count));
    }
    return log->tail.count ? sink(context, log->tail.items, log->tail.count) : NULL;
}
