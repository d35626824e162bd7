#include "profile/recording_reader.h"

#include "base/clock.h"
#include "base/file.h"
#include "profile/database.h"
#include "profile/profile_check.h"
#include "profile/recording_format.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    HEADER_SIZE = 100,
    LOCK_WAIT_MS = 500,
};

/* All definitions together unpack to at most this much, plus a multiple of the file's size. */
static const uint64_t UNPACKED_BASE = 16 * MIB;
static const uint64_t UNPACKED_PER_BYTE = 32;
static const char SQLITE_MAGIC[] = "SQLite format 3";

struct recording_reader {
    char *name;
    int fd;
    struct page_store store;
    struct database database;
    struct block_reader block;
    const struct profile *profile;
    struct recording_state state;
};

static struct error *foreign(const char *name)
{
    return error_hint(error_new("%s is not a hotline recording", name),
                      "make one with: hotline record -- COMMAND");
}

static struct error *as_damage(const struct recording_reader *reader, struct error *error)
{
    if (!error)
        return NULL;
    return error_hint(error_context(error, "%s is damaged", reader->name),
                      "copy it again from where it was made, or record again");
}

static struct error *cut_short(const char *name, uint64_t size)
{
    return error_hint(error_new("%s is cut short: it ends after %" PRIu64 " bytes", name, size),
                      "copy it again from where it was made, or record again");
}

static uint32_t header_field(struct reader header, size_t offset)
{
    reader_seek(&header, offset);
    return reader_u32(&header);
}

/* Tells whether the first bytes of a file are those of a recording that we can read. */
static struct error *recognise(const char *name, struct reader header)
{
    size_t size = reader_left(&header);
    uint32_t version = header_field(header, 60);

    if (size == 0)
        return error_hint(error_new("%s is empty", name),
                          "make a recording with: hotline record -- COMMAND");
    if (memcmp(header.start, SQLITE_MAGIC,
               size < sizeof(SQLITE_MAGIC) ? size : sizeof(SQLITE_MAGIC)) != 0)
        return foreign(name);
    if (size < HEADER_SIZE)
        return cut_short(name, size);
    if (header_field(header, 68) != RECORDING_APPLICATION_ID || version == 0)
        return foreign(name);
    if (version > RECORDING_VERSION)
        return error_hint(
            error_new("%s has format version %u, and this hotline reads up to version %d", name,
                      version, RECORDING_VERSION),
            "open it with a newer hotline");
    return NULL;
}

static struct error *check_header(const struct recording_reader *reader)
{
    uint8_t bytes[HEADER_SIZE];
    struct reader header =
        reader_of(bytes, page_store_read(&reader->store, bytes, HEADER_SIZE, 0), true);
    uint64_t page_size = header_field(header, 16) >> 16;

    TRY(recognise(reader->name, header));
    if (page_size * header_field(header, 28) > reader->store.size)
        return cut_short(reader->name, reader->store.size);
    return NULL;
}

/* A query over one of the tables, whose first column is the id. */
struct scan {
    struct database *database;
    sqlite3_stmt *statement;
    int64_t id;
    struct error *error;
};

static void scan_deinit(struct scan *scan)
{
    sqlite3_finalize(scan->statement);
    error_free(scan->error);
}

static struct scan scan_start(struct recording_reader *reader, const char *sql)
{
    struct scan scan = {.database = &reader->database};

    scan.error = database_prepare(scan.database, sql, &scan.statement);
    return scan;
}
#define SCOPED_SCAN(name, reader, sql) \
    CLEANUP(scan_deinit) struct scan name = scan_start(reader, sql)

static bool scan_next(struct scan *scan)
{
    int result = scan->error ? SQLITE_DONE : sqlite3_step(scan->statement);

    if (result != SQLITE_ROW && result != SQLITE_DONE)
        scan->error = database_error(scan->database);
    if (result != SQLITE_ROW)
        return false;

    int64_t previous = scan->id;

    /* Pages that point at each other could give the same rows without end. */
    scan->id = sqlite3_column_int64(scan->statement, 0);
    if (scan->id <= previous)
        scan->error = error_new("its rows are out of order");
    return !scan->error;
}

static uint64_t scan_number(const struct scan *scan, int column)
{
    return (uint64_t)sqlite3_column_int64(scan->statement, column);
}

static struct error *scan_unpack(const struct scan *scan, const struct block_layout *layout,
                                 struct block_reader *block)
{
    const void *data = sqlite3_column_blob(scan->statement, 1);

    return block_unpack(block, layout, data, (size_t)sqlite3_column_bytes(scan->statement, 1));
}

/* With exactly our schema, no query can run a view, a trigger or an expression of the file's. */
static struct error *check_schema(struct recording_reader *reader)
{
    static const char *const expected[] = {SUMMARY_SCHEMA, DEFINITIONS_SCHEMA, CHUNKS_SCHEMA};
    SCOPED_SCAN(scan, reader, "SELECT rowid, sql FROM sqlite_master");

    for (size_t count = 0; scan_next(&scan); count++) {
        const char *sql = (const char *)sqlite3_column_text(scan.statement, 1);

        if (count == COUNT_OF(expected) || !sql || strcmp(sql, expected[count]) != 0)
            return error_new("its tables are not those of a recording");
    }
    return TAKE(scan.error);
}

static struct error *load_definitions(struct recording_reader *reader, struct profile *profile,
                                      uint64_t *block_count)
{
    SCOPED_SCAN(scan, reader, "SELECT id, data FROM definitions");
    uint64_t limit = UNPACKED_BASE + UNPACKED_PER_BYTE * reader->store.size;

    for (uint64_t unpacked = 0; scan_next(&scan); ++*block_count) {
        TRY(scan_unpack(&scan, &definitions_layout, &reader->block));
        unpacked += reader->block.content.size;
        if (unpacked > limit || unpacked > INT32_MAX)
            return error_new("it unpacks to far more than a recording of its size can");
        TRY(definitions_decode(&reader->block, profile));
    }
    return TAKE(scan.error);
}

static struct error *load_summary(struct recording_reader *reader, struct profile *profile)
{
    SCOPED_SCAN(scan, reader, "SELECT id, data FROM summary");

    if (!scan_next(&scan))
        return scan.error ? TAKE(scan.error) : error_new("it has no summary");
    TRY(scan_unpack(&scan, &summary_layout, &reader->block));
    return summary_decode(&reader->block, profile, &reader->state);
}

/* What was given up is as if it had never been recorded, except that the counters include it. */
static void move_to_origin(struct profile *profile, uint64_t origin_ns)
{
    if (origin_ns == 0)
        return;
    profile_set_counter(profile, WHOLE_RUN_COUNTER, profile->duration_ns);
    profile->started_unix_ns += origin_ns;
    profile->duration_ns -= origin_ns;
}

static struct error *load(struct recording_reader *reader, struct profile *profile)
{
    uint64_t definition_blocks = 0;

    TRY(database_open(&reader->database, &reader->store, DATABASE_READ));
    TRY(database_execute(&reader->database, "BEGIN"));
    TRY(check_schema(reader));
    TRY(load_definitions(reader, profile, &definition_blocks));
    TRY(load_summary(reader, profile));
    if (definition_blocks != reader->state.definition_blocks)
        return error_new("some of its definitions are missing");
    TRY(profile_check(profile));
    move_to_origin(profile, reader->state.origin_ns);
    return NULL;
}

/* A writer holds its lock for a moment. One that was stopped meanwhile is not waited for: its
 * journal makes the file readable all the same. */
static void lock_against_writer(int fd)
{
    for (int waited_ms = 0; waited_ms < LOCK_WAIT_MS; waited_ms++) {
        if (flock(fd, LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            return;
        usleep(1000);
    }
}

struct error *recording_reader_open(int fd, const char *name, struct profile *profile,
                                    struct recording_reader **reader)
{
    SCOPED_RECORDING_READER(opened);

    opened = xcalloc(1, sizeof(*opened));
    opened->name = xstrdup(name);
    opened->profile = profile;
    opened->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    lock_against_writer(opened->fd);
    if (!page_store_init(&opened->store, opened->fd))
        return error_system(errno, "cannot read %s", name);
    TRY(check_header(opened));
    TRY(as_damage(opened, load(opened, profile)));
    *reader = TAKE(opened);
    return NULL;
}

void recording_reader_close(struct recording_reader *reader)
{
    if (!reader)
        return;
    block_reader_deinit(&reader->block);
    database_close(&reader->database);
    page_store_deinit(&reader->store);
    flock(reader->fd, LOCK_UN);
    fd_close(&reader->fd);
    free(reader->name);
    free(reader);
}

bool recording_reader_is_complete(const struct recording_reader *reader)
{
    return reader->state.is_complete;
}

/* Keeps the samples within `range`, with their times counted from the origin. */
static size_t select_samples(struct sample *samples, size_t count, uint64_t origin_ns,
                             struct time_range range)
{
    size_t kept = 0;

    for (size_t i = 0; i < count; i++) {
        uint64_t time_ns = samples[i].time_ns - origin_ns;

        if (samples[i].time_ns < origin_ns || time_ns < range.from_ns || time_ns >= range.to_ns)
            continue;
        samples[kept] = samples[i];
        samples[kept++].time_ns = time_ns;
    }
    return kept;
}

static bool overlaps(struct chunk_range chunk, uint64_t origin_ns, struct time_range range)
{
    uint64_t first_ns = chunk.first_us * NS_PER_US;
    uint64_t last_ns = chunk.last_us * NS_PER_US;

    return last_ns >= origin_ns && last_ns - origin_ns >= range.from_ns &&
           (first_ns < origin_ns || first_ns - origin_ns < range.to_ns);
}

/* Reads those samples of the scan's current chunk that are within `range`. */
static struct error *read_chunk(struct recording_reader *reader, const struct scan *scan,
                                struct time_range range, struct sample *samples, size_t *count)
{
    struct chunk_range chunk = {scan_number(scan, 2), scan_number(scan, 3)};
    uint64_t stored = scan_number(scan, 4);

    *count = 0;
    if (stored > CHUNK_SAMPLE_LIMIT || chunk.first_us > chunk.last_us ||
        chunk.last_us > UINT64_MAX / NS_PER_US)
        return error_new("a chunk of samples is malformed");
    if (!overlaps(chunk, reader->state.origin_ns, range))
        return NULL;
    TRY(scan_unpack(scan, &chunk_layout, &reader->block));
    TRY(chunk_decode(&reader->block, reader->profile, chunk, samples, (size_t)stored));
    *count = select_samples(samples, (size_t)stored, reader->state.origin_ns, range);
    return NULL;
}

struct error *recording_reader_samples(struct recording_reader *reader, struct time_range range,
                                       sample_sink *sink, void *context)
{
    SCOPED_FREE struct sample *samples = xmalloc(CHUNK_SAMPLE_LIMIT * sizeof(*samples));
    SCOPED_SCAN(scan, reader, "SELECT id, data, first_us, last_us, samples FROM chunks");
    uint64_t stored = 0;

    while (scan_next(&scan)) {
        size_t count;

        TRY(as_damage(reader, read_chunk(reader, &scan, range, samples, &count)));
        TRY(sink(context, samples, count));
        stored += scan_number(&scan, 4);
    }
    if (!scan.error && stored != reader->state.samples)
        scan.error = error_new("some of its samples are missing");
    return as_damage(reader, TAKE(scan.error));
}
