#include "fleet/push/batch_file.h"

#include "profile/profile_check.h"
#include "profile/recording_format.h"

#include <inttypes.h>

enum column {
    FACTS,  /* numbers that occur once, and the short lists */
    LABELS, /* the host's, and then each series' */
    COUNT_SERIES,
    COUNT_THREAD_NAME,
    COUNT_STACK,
    COUNT_SAMPLES,
    COLUMN_COUNT,
};

static const struct block_layout LAYOUT = {
    COLUMN_COUNT, {[COUNT_SERIES] = CODING_DELTA, [COUNT_STACK] = CODING_DELTA}};

/* Far above any real batch, and low enough that no sum overflows and no table fills memory. */
static const uint64_t SAMPLE_LIMIT = UINT64_C(1) << 40;
static const size_t UNPACKED_LIMIT = 64 * MIB;

static void put_text(struct block_writer *block, enum column column, const char *text)
{
    buffer_append(&block->columns[column], text, strlen(text) + 1);
}

static void put_facts(const struct batch *batch, struct block_writer *block)
{
    const struct profile *profile = &batch->profile;

    buffer_append(&block->columns[FACTS], batch->id, sizeof(batch->id));
    block_put(block, FACTS, batch->period_ns);
    block_put(block, FACTS, batch->lost);
    block_put(block, FACTS, profile->started_unix_ns);
    block_put(block, FACTS, profile->duration_ns);
    block_put(block, FACTS, profile->events.count);
    VECTOR_EACH (event, &profile->events) {
        block_put(block, FACTS, event->name);
        block_put(block, FACTS, event->unit);
    }
    block_put(block, FACTS, profile->properties.count);
    VECTOR_EACH (property, &profile->properties) {
        block_put(block, FACTS, property->name);
        block_put(block, FACTS, property->value);
    }
    block_put(block, FACTS, profile->notices.count);
    VECTOR_EACH (notice, &profile->notices)
        block_put(block, FACTS, *notice);
    for (size_t i = 1; i < profile->objects.count; i++)
        block_put(block, FACTS, profile->objects.items[i].problem);
}

static void put_labels(const struct series *series, struct block_writer *block)
{
    block_put(block, LABELS, series->labels.count);
    VECTOR_EACH (label, &series->labels) {
        put_text(block, LABELS, label->name);
        put_text(block, LABELS, label->value);
    }
}

static void put_contents(const struct batch *batch, struct block_writer *block)
{
    put_facts(batch, block);
    put_labels(&batch->host, block);
    VECTOR_EACH (series, &batch->series)
        put_labels(series, block);
    VECTOR_EACH (count, &batch->counts) {
        block_put(block, COUNT_SERIES, count->series);
        block_put(block, COUNT_THREAD_NAME, count->thread_name);
        block_put(block, COUNT_STACK, count->stack);
        block_put(block, COUNT_SAMPLES, count->samples);
    }
}

static struct error *append_block(const struct block_writer *block, ZSTD_CCtx *compressor,
                                  struct buffer *file)
{
    SCOPED_BUFFER(packed);

    TRY(block_pack(block, compressor, &packed));
    buffer_append_uleb(file, packed.size);
    buffer_append(file, packed.data, packed.size);
    return NULL;
}

static struct error *append_blocks(const struct batch *batch, ZSTD_CCtx *compressor,
                                   struct buffer *file)
{
    struct stored_rows stored = NO_STORED_ROWS;
    SCOPED_BLOCK_WRITER(contents, &LAYOUT);

    while (definitions_are_pending(&batch->profile, &stored)) {
        SCOPED_BLOCK_WRITER(definitions, &definitions_layout);

        definitions_encode(&batch->profile, &stored, &definitions);
        TRY(append_block(&definitions, compressor, file));
    }
    buffer_append_uleb(file, 0);
    put_contents(batch, &contents);
    return append_block(&contents, compressor, file);
}

struct error *batch_file_write(const struct batch *batch, struct buffer *file)
{
    ZSTD_CCtx *compressor = ZSTD_createCCtx();

    if (!compressor)
        return error_new("out of memory");
    file->size = 0;
    buffer_append_string(file, BATCH_FILE_MAGIC);
    buffer_append_uleb(file, BATCH_FILE_VERSION);

    struct error *error = append_blocks(batch, compressor, file);

    ZSTD_freeCCtx(compressor);
    return error;
}

/* A value of `limit` or more fails its column. */
static uint64_t get_below(struct block_reader *block, enum column column, uint64_t limit)
{
    uint64_t value = block_get(block, column);

    if (value < limit)
        return value;
    reader_fail(&block->columns[column]);
    return 0;
}

static uint32_t get_string(struct block_reader *block, enum column column,
                           const struct profile *profile)
{
    return (uint32_t)get_below(block, column, profile->strings.texts.count);
}

static uint64_t get_length(struct block_reader *block, enum column column)
{
    return get_below(block, column, reader_left(&block->columns[column]));
}

static void get_facts(struct block_reader *block, struct batch *batch)
{
    struct profile *profile = &batch->profile;
    const uint8_t *id = reader_bytes(&block->columns[FACTS], sizeof(batch->id));

    if (id)
        memcpy(batch->id, id, sizeof(batch->id));
    batch->period_ns = get_below(block, FACTS, INT32_MAX);
    batch->lost = get_below(block, FACTS, INT64_MAX);
    profile->started_unix_ns = get_below(block, FACTS, INT64_MAX);
    profile->duration_ns = get_below(block, FACTS, INT64_MAX);
    for (uint64_t left = get_length(block, FACTS); left > 0; left--) {
        uint32_t name = get_string(block, FACTS, profile);

        VECTOR_PUSH(&profile->events,
                    (struct event){.name = name, .unit = get_string(block, FACTS, profile)});
    }
    for (uint64_t left = get_length(block, FACTS); left > 0; left--) {
        uint32_t name = get_string(block, FACTS, profile);

        VECTOR_PUSH(&profile->properties,
                    (struct property){name, get_string(block, FACTS, profile)});
    }
    for (uint64_t left = get_length(block, FACTS); left > 0; left--)
        VECTOR_PUSH(&profile->notices, get_string(block, FACTS, profile));
    for (size_t i = 1; i < profile->objects.count; i++)
        profile->objects.items[i].problem = (uint32_t)get_below(block, FACTS, OBJECT_NOT_FOUND + 1);
}

static void get_labels(struct block_reader *block, struct batch *batch, struct series *series)
{
    struct reader *column = &block->columns[LABELS];

    for (uint64_t left = get_below(block, LABELS, LABEL_COUNT_LIMIT + 1); left > 0; left--) {
        const char *name = reader_string(column);

        batch_set_label(batch, series, (struct label){name, reader_string(column)});
        if (!label_name_is_valid(name))
            reader_fail(column);
    }
}

static struct error *get_contents(struct block_reader *block, struct batch *batch)
{
    uint64_t room = SAMPLE_LIMIT;

    get_facts(block, batch);
    get_labels(block, batch, &batch->host);
    while (block_has_more(block, LABELS)) {
        VECTOR_PUSH(&batch->series, (struct series){0});
        get_labels(block, batch, &VECTOR_LAST(&batch->series));
    }
    while (block_has_more(block, COUNT_SERIES)) {
        struct batch_count count = {
            .series = (uint32_t)get_below(block, COUNT_SERIES, batch->series.count),
            .thread_name = get_string(block, COUNT_THREAD_NAME, &batch->profile),
            .stack = (uint32_t)get_below(block, COUNT_STACK, batch->profile.stacks.count),
            .samples = get_below(block, COUNT_SAMPLES, room),
        };

        room -= count.samples;
        VECTOR_PUSH(&batch->counts, count);
    }
    return block_is_exhausted(block) && batch->period_ns ? NULL
                                                         : error_new("its counts are malformed");
}

static struct error *unpack(struct reader *file, uint64_t size, const struct block_layout *layout,
                            struct block_reader *block)
{
    const uint8_t *packed = reader_bytes(file, size);

    if (file->failed)
        return error_new("it is cut short");
    return block_unpack(block, layout, packed, (size_t)size);
}

static struct error *read_tables(struct reader *file, struct block_reader *block,
                                 struct profile *profile)
{
    size_t unpacked = 0;

    for (uint64_t size; (size = reader_uleb(file));) {
        TRY(unpack(file, size, &definitions_layout, block));
        unpacked += block->content.size;
        if (unpacked > UNPACKED_LIMIT)
            return error_new("it unpacks to more than %zu MiB", UNPACKED_LIMIT / MIB);
        TRY(definitions_decode(block, profile));
    }
    for (size_t frame = 1; frame < profile->frames.count; frame++)
        if (!profile->frames.items[frame].location)
            return error_new("a frame has no name");
    return profile_check(profile);
}

struct error *batch_file_read(const void *data, size_t size, struct batch *batch)
{
    struct reader file = reader_of(data, size, false);
    const uint8_t *magic = reader_bytes(&file, strlen(BATCH_FILE_MAGIC));
    uint64_t version = reader_uleb(&file);
    CLEANUP(block_reader_deinit) struct block_reader block = {0};

    if (file.failed || memcmp(magic, BATCH_FILE_MAGIC, strlen(BATCH_FILE_MAGIC)) != 0)
        return error_new("it is not a batch");
    if (version != BATCH_FILE_VERSION)
        return error_new("it has version %" PRIu64 " of the format, and this hotline reads %d",
                         version, BATCH_FILE_VERSION);
    TRY(read_tables(&file, &block, &batch->profile));
    TRY(unpack(&file, reader_uleb(&file), &LAYOUT, &block));
    TRY(get_contents(&block, batch));
    return reader_left(&file) ? error_new("something follows its end") : NULL;
}
