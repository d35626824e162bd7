#include "profile/sample_store.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    BLOCK_SAMPLES = 4096,
    LEAST_SPAN_SAMPLES = 16 * BLOCK_SAMPLES,
    /* Saved sums take a row for each key, so spans grow with the number of keys. */
    SPAN_SAMPLES_PER_KEY = 8,
    SUMS_PER_READ = 2048,
};

/* Bytes in the file, or else in memory. */
struct extent {
    uint64_t offset;
    size_t size;
    uint8_t *held;
};

/* From the earliest sample to the latest. */
struct reach {
    uint64_t first_ns;
    uint64_t last_ns;
};

struct stored_block {
    struct reach reach;
    uint64_t base_us;
    uint64_t period; /* of its first sample */
    uint32_t count;
    bool has_periods;
    bool has_repeats;
    struct extent columns;
};

/* A run of blocks. */
struct stored_span {
    struct reach reach;
    size_t first_block;
    size_t count;
    struct extent sums; /* of all samples up to its end */
};

void sample_store_deinit(struct sample_store *store)
{
    VECTOR_EACH (block, &store->blocks)
        free(block->columns.held);
    VECTOR_EACH (span, &store->spans)
        free(span->sums.held);
    VECTOR_FREE(&store->keys);
    VECTOR_FREE(&store->sums);
    VECTOR_FREE(&store->blocks);
    VECTOR_FREE(&store->spans);
    VECTOR_FREE(&store->open_keys);
    VECTOR_FREE(&store->open_offsets);
    VECTOR_FREE(&store->open_periods);
    VECTOR_FREE(&store->open_repeats);
    row_index_deinit(&store->key_index);
    if (store->has_file)
        fd_close(&store->fd);
}

static int open_nameless_file(void)
{
    /* /tmp comes last because it is often held in memory. */
    const char *folders[] = {getenv("TMPDIR"), "/var/tmp", "/tmp"};
    int fd = -1;

    for (size_t i = 0; i < COUNT_OF(folders) && fd < 0; i++)
        if (folders[i])
            fd = open(folders[i], O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    return fd;
}

static struct extent put_away(struct sample_store *store, const void *data, size_t size)
{
    struct extent extent = {store->file_size, size, NULL};

    if (!store->has_file) {
        store->fd = open_nameless_file();
        store->has_file = store->fd >= 0;
    }
    if (pwrite(store->fd, data, size, (off_t)extent.offset) == (ssize_t)size)
        store->file_size += size;
    else
        extent.held = memcpy(xmalloc(size), data, size);
    return extent;
}

static struct error *fetch(const struct sample_store *store, const struct extent *extent,
                           size_t start, size_t size, void *data)
{
    if (extent->held)
        memcpy(data, extent->held + start, size);
    else if (fd_read_at(store->fd, data, size, extent->offset + start) != size)
        return error_system(EIO, "cannot read samples back from a temporary file");
    return NULL;
}

static void pack_open_block(const struct sample_store *store, struct buffer *out)
{
    const struct stored_block *block = &VECTOR_LAST(&store->blocks);

    buffer_append(out, store->open_keys.items, block->count * sizeof(uint32_t));
    buffer_append(out, store->open_offsets.items, block->count * sizeof(uint32_t));
    if (block->has_periods)
        buffer_append(out, store->open_periods.items, block->count * sizeof(uint64_t));
    if (block->has_repeats)
        buffer_append(out, store->open_repeats.items, block->count * sizeof(uint64_t));
}

static void seal_block(struct sample_store *store)
{
    SCOPED_BUFFER(packed);

    pack_open_block(store, &packed);
    VECTOR_LAST(&store->blocks).columns = put_away(store, packed.data, packed.size);
    store->open_keys.count = store->open_offsets.count = 0;
    store->open_periods.count = store->open_repeats.count = 0;
}

/* Returns whether it was full. */
static bool seal_span_if_full(struct sample_store *store)
{
    struct stored_span *span = &VECTOR_LAST(&store->spans);

    if (span->count < LEAST_SPAN_SAMPLES || span->count < SPAN_SAMPLES_PER_KEY * store->keys.count)
        return false;
    span->sums = put_away(store, store->sums.items, store->sums.count * sizeof(struct key_sums));
    return true;
}

static void begin_block(struct sample_store *store, uint64_t time_us, uint64_t period)
{
    const struct reach nowhere = {UINT64_MAX, 0};
    const uint64_t half = UINT32_MAX / 2;
    bool is_first = store->blocks.count == 0;

    if (!is_first)
        seal_block(store);
    if (is_first || seal_span_if_full(store))
        VECTOR_PUSH(&store->spans,
                    (struct stored_span){nowhere, .first_block = store->blocks.count});
    VECTOR_PUSH(&store->blocks, (struct stored_block){nowhere, time_us > half ? time_us - half : 0,
                                                      .period = period});
}

static bool has_room_for(const struct sample_store *store, uint64_t time_us)
{
    return store->blocks.count && VECTOR_LAST(&store->blocks).count < BLOCK_SAMPLES &&
           time_us - VECTOR_LAST(&store->blocks).base_us <= UINT32_MAX;
}

static void extend(struct reach *reach, uint64_t time_ns)
{
    reach->first_ns = time_ns < reach->first_ns ? time_ns : reach->first_ns;
    reach->last_ns = time_ns > reach->last_ns ? time_ns : reach->last_ns;
}

static void add_to_sums(struct key_sums *sums, uint64_t samples, uint64_t period)
{
    double square = (double)period * (double)period;

    sums->samples += samples;
    sums->period += period;
    sums->squared_periods += samples == 1 ? square : square / (double)samples;
}

void sample_store_add(struct sample_store *store, const struct sample *sample)
{
    uint64_t time_us = sample->time_ns / NS_PER_US;
    uint64_t time_ns = time_us * NS_PER_US;

    if (!has_room_for(store, time_us))
        begin_block(store, time_us, sample->period);

    struct stored_block *block = &VECTOR_LAST(&store->blocks);
    struct stored_span *span = &VECTOR_LAST(&store->spans);
    struct sample_key key = {sample->stack, sample->thread, sample->event};
    uint32_t id = INTERN_ROW(&store->key_index, &store->keys, sizeof(key), &key);

    VECTOR_RESIZE(&store->sums, store->keys.count);
    add_to_sums(&store->sums.items[id], sample->repeats + 1, sample->period);
    VECTOR_PUSH(&store->open_keys, id);
    VECTOR_PUSH(&store->open_offsets, (uint32_t)(time_us - block->base_us));
    VECTOR_PUSH(&store->open_periods, sample->period);
    VECTOR_PUSH(&store->open_repeats, sample->repeats);
    block->has_periods |= sample->period != block->period;
    block->has_repeats |= sample->repeats != 0;
    block->count++;
    span->count++;
    extend(&block->reach, time_ns);
    extend(&span->reach, time_ns);
    store->last_ns = time_ns > store->last_ns ? time_ns : store->last_ns;
}

static bool touches(struct reach reach, struct time_range range)
{
    return reach.last_ns >= range.from_ns && reach.first_ns < range.to_ns;
}

static bool is_within(struct reach reach, struct time_range range)
{
    return reach.first_ns >= range.from_ns && reach.last_ns < range.to_ns;
}

static struct error *read_block(const struct sample_store *store, size_t index, struct buffer *room,
                                struct sample_batch *batch)
{
    const struct stored_block *block = &store->blocks.items[index];
    size_t size = block->columns.size;

    room->size = 0;
    if (index + 1 == store->blocks.count)
        pack_open_block(store, room);
    else
        TRY(fetch(store, &block->columns, 0, size, buffer_reserve(room, size)));

    const uint32_t *narrow = (const void *)room->data;
    const uint64_t *wide = (const void *)(narrow + 2 * (size_t)block->count);

    *batch = (struct sample_batch){
        .count = block->count,
        .keys = narrow,
        .offsets_us = narrow + block->count,
        .periods = block->has_periods ? wide : NULL,
        .repeats = block->has_repeats ? wide + (block->has_periods ? block->count : 0) : NULL,
        .base_us = block->base_us,
        .period = block->period,
    };
    return NULL;
}

struct error *sample_store_read(const struct sample_store *store, struct time_range range,
                                size_t *next, struct buffer *room, struct sample_batch *batch)
{
    *batch = (struct sample_batch){0};
    while (*next < store->blocks.count && !touches(store->blocks.items[*next].reach, range))
        ++*next;
    return *next < store->blocks.count ? read_block(store, (*next)++, room, batch) : NULL;
}

static struct error *sum_samples_of_span(const struct sample_store *store, size_t span,
                                         struct time_range range, struct key_sums *sums)
{
    size_t end = span + 1 < store->spans.count ? store->spans.items[span + 1].first_block
                                               : store->blocks.count;
    struct sample_batch batch;
    SCOPED_BUFFER(room);

    for (size_t block = store->spans.items[span].first_block; block < end; block++) {
        if (!touches(store->blocks.items[block].reach, range))
            continue;
        TRY(read_block(store, block, &room, &batch));
        for (size_t i = 0; i < batch.count; i++)
            if (range_holds(range, sample_batch_time_ns(&batch, i)))
                add_to_sums(&sums[batch.keys[i]], sample_batch_samples(&batch, i),
                            sample_batch_period(&batch, i));
    }
    return NULL;
}

/* Adds, or with a `sign` of -1 takes away, the sums as they stood at the end of a span. */
static struct error *apply_saved_sums(const struct sample_store *store, size_t span, int sign,
                                      struct key_sums *sums)
{
    struct extent saved = store->spans.items[span].sums;
    SCOPED_FREE struct key_sums *part = xcalloc(SUMS_PER_READ, sizeof(*part));

    if (span + 1 == store->spans.count)
        saved = (struct extent){0, store->sums.count * sizeof(*sums), (void *)store->sums.items};
    for (size_t first = 0, all = saved.size / sizeof(*sums); first < all; first += SUMS_PER_READ) {
        size_t count = all - first < SUMS_PER_READ ? all - first : SUMS_PER_READ;

        TRY(fetch(store, &saved, first * sizeof(*sums), count * sizeof(*sums), part));
        for (size_t i = 0; i < count; i++) {
            sums[first + i].samples += (uint64_t)sign * part[i].samples;
            sums[first + i].period += (uint64_t)sign * part[i].period;
            sums[first + i].squared_periods += sign * part[i].squared_periods;
        }
    }
    return NULL;
}

struct error *sample_store_sum(const struct sample_store *store, struct time_range range,
                               struct key_sums *sums)
{
    const struct stored_span *spans = store->spans.items;

    for (size_t span = 0; span < store->spans.count; span++) {
        if (!is_within(spans[span].reach, range)) {
            TRY(sum_samples_of_span(store, span, range, sums));
            continue;
        }
        if (span > 0)
            TRY(apply_saved_sums(store, span - 1, -1, sums));
        while (span + 1 < store->spans.count && is_within(spans[span + 1].reach, range))
            span++;
        TRY(apply_saved_sums(store, span, 1, sums));
    }
    return NULL;
}

bool sample_store_lies_within(const struct sample_store *store, struct time_range range)
{
    return range.from_ns == 0 && store->last_ns < range.to_ns;
}
