#include "profile/recording_writer.h"

#include "base/clock.h"
#include "base/file.h"
#include "profile/database.h"
#include "profile/excerpt.h"
#include "profile/recording_format.h"
#include "profile/recording_reader.h"
#include "profile/staged_file.h"

#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    /* How long a reader of the growing file can hold us back. */
    DEFERRED_COMMIT_LIMIT = 5,
    FINAL_LOCK_WAIT_MS = 2000,
};

enum statement {
    ADD_DEFINITIONS,
    ADD_CHUNK,
    DROP_CHUNK,
    SET_SUMMARY,
    STATEMENT_COUNT,
};

static const char *const statement_texts[STATEMENT_COUNT] = {
    [ADD_DEFINITIONS] = "INSERT INTO definitions VALUES(?2, ?1)",
    [ADD_CHUNK] = "INSERT INTO chunks VALUES(?2, ?3, ?4, ?5, ?1)",
    [DROP_CHUNK] = "DELETE FROM chunks WHERE id = ?2",
    [SET_SUMMARY] = "REPLACE INTO summary VALUES(?2, ?1)",
};

struct kept_chunk {
    uint64_t id;
    uint64_t last_us;
    uint64_t samples;
};

struct recording_writer {
    struct recording_options options;
    struct staged_file output;
    int scratch_fd; /* holds the database when the output is a stream */
    struct page_store store;
    struct database database;
    sqlite3_stmt *statements[STATEMENT_COUNT];
    ZSTD_CCtx *compressor;

    struct stored_rows stored;
    struct recording_state state;
    uint64_t chunks_added;
    VECTOR(struct kept_chunk) kept_chunks; /* only with `keep_ns` */
    unsigned deferred_commits;
    bool has_failed;
};

static struct error *create_database(struct recording_writer *writer, int fd)
{
    SCOPED_FREE char *setup =
        xasprintf("BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d; %s; %s; %s; COMMIT",
                  RECORDING_APPLICATION_ID, RECORDING_VERSION, SUMMARY_SCHEMA, DEFINITIONS_SCHEMA,
                  CHUNKS_SCHEMA);

    if (!page_store_init(&writer->store, fd))
        return staged_file_error(&writer->output, errno);
    TRY(database_open(&writer->database, &writer->store, DATABASE_WRITE));
    TRY(database_execute(&writer->database, setup));
    for (size_t i = 0; i < STATEMENT_COUNT; i++)
        TRY(database_prepare(&writer->database, statement_texts[i], &writer->statements[i]));
    /* A disk that is full already is found now, before anything is sampled. */
    return page_store_flush(&writer->store) ? NULL : staged_file_error(&writer->output, errno);
}

static struct error *open_output(struct recording_writer *writer, const char *path)
{
    const struct recording_options *options = &writer->options;
    struct staged_file *output = &writer->output;

    TRY(staged_file_open(output, path, 0600));
    if (!output->is_stream) {
        /* Some file systems have no owners, or refuse root: the file is still worth having. */
        if (options->owner != (uid_t)-1 &&
            fchown(output->fd, options->owner, options->group) != 0 && errno != EPERM &&
            errno != EOPNOTSUPP)
            return error_system(errno, "cannot give %s to uid %u", path, options->owner);
        return create_database(writer, output->fd);
    }
    if (isatty(output->fd))
        return error_hint(error_usage("a recording is binary, and the output is a terminal"),
                          "name a file with -o, or pipe it to: hotline report -");
    writer->scratch_fd = open_scratch_file();
    if (writer->scratch_fd < 0)
        return error_system(errno, "cannot make a temporary file");
    return create_database(writer, writer->scratch_fd);
}

struct error *recording_writer_open(const struct recording_options *options,
                                    struct recording_writer **writer)
{
    struct recording_writer *opened = xmalloc(sizeof(*opened));

    *opened = (struct recording_writer){
        .options = *options,
        .scratch_fd = -1,
        .stored = NO_STORED_ROWS,
        .compressor = ZSTD_createCCtx(),
    };

    struct error *error = open_output(opened, options->path);

    if (!error && !opened->compressor)
        error = error_new("out of memory");
    if (error) {
        recording_writer_close(opened);
        return error;
    }
    opened->options.path = opened->output.path;
    *writer = opened;
    return NULL;
}

/* Runs a statement whose first parameter is `block`, if there is one, and the rest `numbers`. */
static struct error *run(struct recording_writer *writer, enum statement which,
                         const struct block_writer *block, const uint64_t *numbers, int count)
{
    sqlite3_stmt *statement = writer->statements[which];
    SCOPED_BUFFER(packed);

    if (block) {
        TRY(block_pack(block, writer->compressor, &packed));
        sqlite3_bind_blob64(statement, 1, packed.data, packed.size, SQLITE_STATIC);
    }
    for (int i = 0; i < count; i++)
        sqlite3_bind_int64(statement, i + 2, (sqlite3_int64)numbers[i]);

    struct error *error =
        sqlite3_step(statement) == SQLITE_DONE ? NULL : database_error(&writer->database);

    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return error;
}

static struct error *add_definitions(struct recording_writer *writer, struct profile *profile)
{
    while (definitions_are_pending(profile, &writer->stored)) {
        SCOPED_BLOCK_WRITER(block, &definitions_layout);

        definitions_encode(profile, &writer->stored, &block);
        writer->state.definition_blocks++;
        TRY(run(writer, ADD_DEFINITIONS, &block, &writer->state.definition_blocks, 1));
    }
    profile->newly_named.count = writer->stored.newly_named = 0;
    return NULL;
}

static struct error *add_samples(struct recording_writer *writer, struct profile *profile)
{
    for (size_t done = 0; done < profile->new_samples.count; done += CHUNK_SAMPLE_LIMIT) {
        SCOPED_BLOCK_WRITER(block, &chunk_layout);
        size_t left = profile->new_samples.count - done;
        size_t count = left < CHUNK_SAMPLE_LIMIT ? left : CHUNK_SAMPLE_LIMIT;
        struct chunk_range range = chunk_encode(profile->new_samples.items + done, count, &block);
        uint64_t id = ++writer->chunks_added;

        TRY(run(writer, ADD_CHUNK, &block, (uint64_t[]){id, range.first_us, range.last_us, count},
                4));
        writer->state.samples += count;
        if (writer->options.keep_ns)
            VECTOR_PUSH(&writer->kept_chunks, (struct kept_chunk){id, range.last_us, count});
    }
    profile->new_samples.count = 0;
    return NULL;
}

static struct error *drop_old_chunks(struct recording_writer *writer, uint64_t duration_ns)
{
    uint64_t keep_ns = writer->options.keep_ns;
    uint64_t origin_us = keep_ns && duration_ns > keep_ns ? (duration_ns - keep_ns) / NS_PER_US : 0;
    size_t kept = 0;

    writer->state.origin_ns = origin_us * NS_PER_US;
    VECTOR_EACH (chunk, &writer->kept_chunks) {
        if (chunk->last_us >= origin_us) {
            writer->kept_chunks.items[kept++] = *chunk;
            continue;
        }
        TRY(run(writer, DROP_CHUNK, NULL, &chunk->id, 1));
        writer->state.samples -= chunk->samples;
    }
    writer->kept_chunks.count = kept;
    return NULL;
}

static struct error *store_changes(struct recording_writer *writer, struct profile *profile)
{
    SCOPED_BLOCK_WRITER(summary, &summary_layout);

    TRY(database_execute(&writer->database, "BEGIN"));
    TRY(add_definitions(writer, profile));
    TRY(add_samples(writer, profile));
    TRY(drop_old_chunks(writer, profile->duration_ns));
    summary_encode(profile, &writer->state, &summary);
    TRY(run(writer, SET_SUMMARY, &summary, (uint64_t[]){1}, 1));
    return database_execute(&writer->database, "COMMIT");
}

static bool is_being_read(int fd)
{
    return flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

/* Sampling must not wait for a reader, so while there is one the changes stay in memory. */
static struct error *flush(struct recording_writer *writer)
{
    int fd = writer->store.fd;

    if (writer->state.is_complete) {
        for (int waited_ms = 0; is_being_read(fd) && waited_ms < FINAL_LOCK_WAIT_MS; waited_ms++)
            usleep(1000);
    } else if (is_being_read(fd) && writer->deferred_commits++ < DEFERRED_COMMIT_LIMIT) {
        return NULL;
    }

    int number = page_store_flush(&writer->store) ? 0 : errno;

    flock(fd, LOCK_UN);
    writer->deferred_commits = 0;
    return number ? staged_file_error(&writer->output, number) : NULL;
}

struct error *recording_writer_commit(struct recording_writer *writer, struct profile *profile)
{
    if (writer->has_failed)
        return error_new("cannot write %s after an earlier failure", writer->output.path);
    writer->has_failed = true;

    struct error *error = store_changes(writer, profile);

    if (error)
        return error_context(error, "cannot write %s", writer->output.path);
    TRY(flush(writer));
    if (!writer->options.only_when_finished)
        TRY(staged_file_publish(&writer->output));
    writer->has_failed = false;
    return NULL;
}

bool recording_writer_is_flushed(const struct recording_writer *writer)
{
    return writer->deferred_commits == 0;
}

struct error *recording_writer_publish(struct recording_writer *writer)
{
    return staged_file_publish(&writer->output);
}

static struct error *send_to_stream(struct recording_writer *writer)
{
    uint8_t piece[16 * KIB];

    for (uint64_t offset = 0; offset < writer->store.size;) {
        size_t size = fd_read_at(writer->scratch_fd, piece, sizeof(piece), offset);

        if (size == 0 || !fd_write_all(writer->output.fd, piece, size))
            return staged_file_error(&writer->output, size ? errno : EIO);
        offset += size;
    }
    return NULL;
}

static struct error *save_excerpt(struct recording_reader *reader, const struct profile *profile,
                                  const struct recording_options *options, uint64_t *file_size)
{
    struct excerpt *excerpt;

    TRY(excerpt_open(profile, ALL_TIME, options, &excerpt));

    struct error *error = recording_reader_samples(reader, ALL_TIME, excerpt_add, excerpt);

    if (!error)
        error = excerpt_finish(excerpt, file_size);
    excerpt_close(excerpt);
    return error;
}

/* Replaces the file by one without the stacks and names that only dropped samples used. */
static struct error *compact(struct recording_writer *writer, uint64_t *file_size)
{
    struct recording_options options = writer->options;
    struct recording_reader *reader = NULL;
    struct profile kept;

    options.keep_ns = 0;
    profile_init(&kept);

    struct error *error = recording_reader_open(writer->store.fd, options.path, &kept, &reader);

    if (!error)
        error = save_excerpt(reader, &kept, &options, file_size);
    recording_reader_close(reader);
    profile_deinit(&kept);
    return error;
}

struct error *recording_writer_finish(struct recording_writer *writer, struct profile *profile,
                                      uint64_t *file_size)
{
    writer->state.is_complete = true;
    TRY(recording_writer_commit(writer, profile));
    TRY(staged_file_publish(&writer->output));
    *file_size = writer->store.size;
    if (writer->state.origin_ns > 0)
        return compact(writer, file_size);
    return writer->output.is_stream ? send_to_stream(writer) : NULL;
}

void recording_writer_close(struct recording_writer *writer)
{
    if (!writer)
        return;
    for (size_t i = 0; i < STATEMENT_COUNT; i++)
        sqlite3_finalize(writer->statements[i]);
    database_close(&writer->database);
    page_store_deinit(&writer->store);
    ZSTD_freeCCtx(writer->compressor);
    VECTOR_FREE(&writer->kept_chunks);
    fd_close(&writer->scratch_fd);
    staged_file_close(&writer->output);
    free(writer);
}
