/* perf.data. A file has a header that locates its events, its records, and after those some
 * sections of facts ("features"). A pipe has only records. */
#include "import/perf_data/stream.h"

#include "base/file.h"

#include <inttypes.h>

enum {
    PIPE_HEADER_SIZE = 16,
    FILE_HEADER_SIZE = 104,
    SECTION_SIZE = 16,
};

/* Of all the sections that are read whole, together. */
static const uint64_t LOADED_SIZE_LIMIT = 64 * MIB;

struct file_section {
    uint64_t offset;
    uint64_t size;
};

struct perf_file {
    struct perf_run run;
    struct replay *replay;
    int fd;
    bool big_endian;
    uint64_t loaded_size;
};

static void perf_file_deinit(struct perf_file *file)
{
    replay_close(file->replay);
    perf_run_deinit(&file->run);
}

static struct file_section read_section(struct reader *from)
{
    uint64_t offset = reader_u64(from);

    return (struct file_section){offset, reader_u64(from)};
}

static bool is_inside(const struct perf_file *file, struct file_section section)
{
    uint64_t size = file->run.import->input->file_size;

    return section.offset <= size && section.size <= size - section.offset;
}

/* The reader has failed if the section is not all there. */
static struct reader load(struct perf_file *file, struct file_section section, struct buffer *room)
{
    struct reader content = reader_of(NULL, 0, file->big_endian);

    if (!is_inside(file, section) || section.size > LOADED_SIZE_LIMIT - file->loaded_size ||
        fd_read_at(file->fd, buffer_reserve(room, section.size), section.size, section.offset) !=
            section.size) {
        reader_fail(&content);
        return content;
    }
    file->loaded_size += section.size;
    return reader_of(room->data, section.size, file->big_endian);
}

static struct error *has_no_events(const struct import *import)
{
    return error_hint(error_new("%s is cut short or damaged: it has %" PRIu64
                                " bytes, and does not describe its events",
                                import->name, import->input->file_size),
                      "copy it again from where it was made, or record again");
}

static struct error *read_events(struct perf_file *file, struct file_section section,
                                 uint64_t entry_size)
{
    SCOPED_BUFFER(room);
    SCOPED_BUFFER(ids_room);
    struct reader entries = load(file, section, &room);

    if (entry_size <= SECTION_SIZE || reader_left(&entries) < entry_size)
        return has_no_events(file->run.import);
    while (reader_left(&entries) >= entry_size) {
        struct reader attributes = reader_slice(&entries, entry_size - SECTION_SIZE);

        TRY(perf_run_add_event(&file->run, attributes,
                               load(file, read_section(&entries), &ids_room)));
    }
    return NULL;
}

/* The map of features is in words of the writer's size, which shows only in the big-endian order:
 * by where the bit of the host's name is, as every perf writes that. */
static void read_feature_map(struct reader header, uint64_t words[FEATURE_LIMIT / 64])
{
    for (size_t i = 0; i < FEATURE_LIMIT / 64; i++)
        words[i] = reader_u64(&header);
    if (header.big_endian && !(words[0] >> FEATURE_HOSTNAME & 1) &&
        words[0] >> (32 + FEATURE_HOSTNAME) & 1)
        for (size_t i = 0; i < FEATURE_LIMIT / 64; i++)
            words[i] = words[i] << 32 | words[i] >> 32;
}

/* Returns whether they were all there. */
static bool read_features(struct perf_file *file, struct reader header, uint64_t offset)
{
    uint64_t words[FEATURE_LIMIT / 64];
    bool is_whole = true;
    SCOPED_BUFFER(room);

    read_feature_map(header, words);
    for (unsigned feature = 0; feature < FEATURE_LIMIT; feature++) {
        if (!(words[feature / 64] >> feature % 64 & 1))
            continue;

        struct reader entry = load(file, (struct file_section){offset, SECTION_SIZE}, &room);
        struct file_section section = read_section(&entry);

        offset += SECTION_SIZE;
        if (entry.failed || !is_inside(file, section))
            is_whole = false;
        else if (feature >= FEATURE_BUILD_ID && feature <= FEATURE_DIRECTORY)
            perf_run_add_feature(&file->run, feature, load(file, section, &room));
    }
    return is_whole;
}

static struct error *read_file(struct perf_file *file)
{
    struct import *import = file->run.import;
    SCOPED_BUFFER(room);

    TRY(input_as_file(import->input, import->name, &file->fd));

    struct reader header = load(file, (struct file_section){0, FILE_HEADER_SIZE}, &room);

    reader_seek(&header, PIPE_HEADER_SIZE);

    uint64_t entry_size = reader_u64(&header);
    struct file_section events = read_section(&header);
    struct file_section data = read_section(&header);

    read_section(&header); /* of event types, long unused */
    TRY(read_events(file, events, entry_size));
    if (data.size == 0)
        import_ends_early(import,
                          "perf was killed or is still running, so its last samples and its build "
                          "ids are missing; it ends after %" PRIu64 " bytes",
                          import->input->file_size);
    else if (!is_inside(file, data) || !read_features(file, header, data.offset + data.size))
        import_ends_early(import,
                          "it ends after %" PRIu64 " bytes, so build ids and the names of events "
                          "may be missing",
                          import->input->file_size);
    if (file->run.is_directory)
        return error_hint(error_new("%s is from perf record --threads, and its samples are in the "
                                    "files beside it",
                                    import->name),
                          "perf inject -i FOLDER -o perf.data joins them");
    input_skip(import->input, data.offset);
    return perf_stream_read(&file->run, file->replay, file->big_endian,
                            data.size ? data.size : UINT64_MAX);
}

static struct error *read_perf_data(struct import *import)
{
    struct input *input = import->input;
    CLEANUP(perf_file_deinit)
    struct perf_file file = {.run.import = import, .big_endian = input->at[0] != 'P'};
    struct reader header = reader_of(input->at, input_left(input), file.big_endian);

    reader_u64(&header);
    import->outcome.has_used_places = true;
    TRY(replay_open(&file.run, &file.replay));
    if (reader_u64(&header) == PIPE_HEADER_SIZE) {
        input_skip(input, PIPE_HEADER_SIZE);
        TRY(perf_stream_read(&file.run, file.replay, file.big_endian, UINT64_MAX));
    } else {
        TRY(read_file(&file));
    }
    return replay_finish(file.replay);
}

static enum fit recognise(struct slice start)
{
    return slice_starts_with(start, "PERFILE2") || slice_starts_with(start, "2ELIFREP")
               ? FIT_CERTAIN
               : FIT_NONE;
}

const struct importer importer_perf_data = {"perf.data", recognise, read_perf_data};
