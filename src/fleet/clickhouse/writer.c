#include "fleet/clickhouse/writer.h"

#include "base/clock.h"
#include "base/hash.h"
#include "fleet/clickhouse/name_writer.h"
#include "fleet/clickhouse/schema.h"
#include "fleet/clickhouse/shards.h"
#include "fleet/destination.h"

#include <errno.h>

enum {
    SILENCE_SECONDS = 60
};

struct clickhouse_writer {
    struct clickhouse server;
    /* `sent` holds for these tables and this day. */
    struct schema schema;
    uint32_t day;
    struct sent_names sent;
};

struct entry {
    uint64_t series;
    uint64_t stack;
    uint64_t samples;
};

struct entries {
    const struct entry *items;
    size_t count;
};

struct error *clickhouse_writer_open(const struct endpoint *endpoint,
                                     struct clickhouse_writer **writer)
{
    struct clickhouse server;
    SCOPED_SHARDS(shards);

    TRY(clickhouse_init(&server, endpoint, SILENCE_SECONDS));
    TRY(shards_from_url(&server, &shards));
    *writer = xcalloc(1, sizeof(**writer));
    (*writer)->server = server;
    return NULL;
}

void clickhouse_writer_close(struct clickhouse_writer *writer)
{
    if (writer)
        sent_names_deinit(&writer->sent);
    free(writer);
}

static uint64_t hash_labels(uint64_t hash, const struct series *series, bool is_for_cohort)
{
    VECTOR_EACH (label, &series->labels)
        if (!is_for_cohort || is_cohort_label(label->name))
            hash = content_hash_text(content_hash_text(hash, label->name), label->value);
    return hash;
}

/* Entries with one stack, from frames that differ only in their addresses, are added up. */
static uint64_t add_entries(struct native_block *block, struct entries entries)
{
    uint64_t total = 0, samples = 0;

    for (size_t i = 0; i < entries.count; i++) {
        samples += entries.items[i].samples;
        if (i + 1 < entries.count && entries.items[i + 1].stack == entries.items[i].stack)
            continue;
        native_add_number(block, SAMPLES_STACKS, entries.items[i].stack);
        native_add_number(block, SAMPLES_COUNTS, samples);
        total += samples;
        samples = 0;
    }
    return total;
}

/* `part` tells apart the rows of one batch, even if their labels are equal. */
static void add_row(struct native_block *block, const struct batch *batch, uint64_t part,
                    const struct series *series, struct entries entries)
{
    bool is_loss = entries.items[0].stack == STACK_LOST;
    uint64_t seed = hash_combine(batch->period_ns, is_loss);
    uint64_t total = add_entries(block, entries);

    native_add_number(block, SAMPLES_TIME, batch->profile.started_unix_ns / NS_PER_SECOND);
    native_add_number(block, SAMPLES_COHORT, hash_labels(seed, series, true));
    native_add_number(block, SAMPLES_SERIES, hash_labels(seed, series, false));
    VECTOR_EACH (label, &series->labels) {
        native_add_text(block, SAMPLES_LABEL_NAMES, label->name);
        native_add_text(block, SAMPLES_LABEL_VALUES, label->value);
    }
    native_add_number(block, SAMPLES_PERIOD, batch->period_ns);
    native_add_number(block, SAMPLES_TOTAL, is_loss ? 0 : total);
    native_add_number(block, SAMPLES_BATCH, hash_bytes(batch->id, sizeof(batch->id), 0) + part);
    native_add_number(block, SAMPLES_SOURCE, hash_labels(0, &batch->host, false));
    native_end_row(block);
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;

    return COMPARE(a->series, b->series) ?: COMPARE(a->stack, b->stack);
}

static void add_batch(struct native_block *block, struct name_writer *names,
                      const struct batch *batch)
{
    SCOPED_VECTOR(struct entry) entries = {0};

    name_writer_use(names, &batch->profile);
    VECTOR_EACH (count, &batch->counts) {
        if (!count->samples)
            continue;

        uint64_t stack = name_writer_stack_id(names, count->thread_name, count->stack);

        VECTOR_PUSH(&entries, (struct entry){count->series, stack, count->samples});
    }
    VECTOR_SORT(&entries, compare_entries);
    for (size_t first = 0, end = 0; first < entries.count; first = end) {
        uint64_t series = entries.items[first].series;

        while (end < entries.count && entries.items[end].series == series)
            end++;
        add_row(block, batch, series, &batch->series.items[series],
                (struct entries){entries.items + first, end - first});
    }
    if (batch->lost)
        add_row(block, batch, batch->series.count, &batch->host,
                (struct entries){&(struct entry){.stack = STACK_LOST, .samples = batch->lost}, 1});
}

/* Names come before what refers to them, so no failure leaves a stack without them. */
static struct error *insert(struct clickhouse_writer *writer, const struct batch *batches,
                            size_t count)
{
    CLEANUP(name_writer_deinit) struct name_writer names;
    SCOPED_NATIVE_BLOCK(samples, TABLE_SAMPLES.columns);

    name_writer_init(&names, &writer->sent, writer->day);
    for (size_t i = 0; i < count; i++)
        add_batch(&samples, &names, &batches[i]);
    TRY(clickhouse_insert(&writer->server, TABLE_FRAMES.name, &names.frames));
    TRY(clickhouse_insert(&writer->server, TABLE_STACKS.name, &names.stacks));
    name_writer_mark_sent(&names);
    return clickhouse_insert(&writer->server, TABLE_SAMPLES.name, &samples);
}

/* Returns whether they are other tables than before. */
static bool adopt_schema(struct clickhouse_writer *writer, const struct schema *schema)
{
    bool is_new =
        !schema->generation[0] || strcmp(writer->schema.generation, schema->generation) != 0;

    if (is_new)
        sent_names_deinit(&writer->sent);
    writer->schema = *schema;
    return is_new;
}

/* Names are filed under the day of sending, or of the batch if that is later. Retention never drops
 * a day before the samples that need it, nor today's, so what `sent` holds is still there. */
static void choose_day(struct clickhouse_writer *writer, const struct batch *batches, size_t count,
                       uint64_t now_unix_s)
{
    uint64_t latest_s = now_unix_s;

    for (size_t i = 0; i < count; i++)
        if (batches[i].profile.started_unix_ns / NS_PER_SECOND > latest_s)
            latest_s = batches[i].profile.started_unix_ns / NS_PER_SECOND;
    if (writer->day != latest_s / DAY_S)
        sent_names_deinit(&writer->sent);
    writer->day = (uint32_t)(latest_s / DAY_S);
}

struct error *clickhouse_writer_send(struct clickhouse_writer *writer, const struct batch *batches,
                                     size_t count, uint64_t now_unix_s)
{
    struct schema schema;

    choose_day(writer, batches, count, now_unix_s);
    TRY(schema_ensure(&writer->server, &schema));
    adopt_schema(writer, &schema);

    struct error *error = insert(writer, batches, count);

    if (error && error->number != ENOENT)
        return error;
    if (failed(error)) {
        TRY(schema_create(&writer->server, &schema));
        adopt_schema(writer, &schema);
        TRY(insert(writer, batches, count));
    }
    /* If the tables were made anew meanwhile, the samples may have arrived without their names. */
    TRY(schema_ensure(&writer->server, &schema));
    return adopt_schema(writer, &schema) ? insert(writer, batches, count) : NULL;
}

static struct error *open_destination(const struct endpoint *endpoint, void **state)
{
    struct clickhouse_writer *writer = NULL;

    TRY(clickhouse_writer_open(endpoint, &writer));
    *state = writer;
    return NULL;
}

static struct error *send_batch(void *state, const struct batch *batch, bool *is_refused)
{
    struct error *error =
        clickhouse_writer_send(state, batch, 1, clock_now(CLOCK_REALTIME) / NS_PER_SECOND);

    *is_refused = error && error->number == EFBIG;
    return error;
}

static void close_destination(void *state)
{
    clickhouse_writer_close(state);
}

const struct destination_kind destination_clickhouse = {
    .scheme = "clickhouse",
    .default_port = CLICKHOUSE_PORT,
    .default_tls_port = CLICKHOUSE_TLS_PORT,
    .open = open_destination,
    .send = send_batch,
    .close = close_destination,
};
