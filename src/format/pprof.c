/* pprof's profile.proto, in gzip. The enums hold its field numbers. */
#include "format/pprof.h"

#include "base/text.h"
#include "format/export.h"
#include "format/protobuf_writer.h"
#include "format/wording.h"

#include <zlib.h>

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_TIME = 9,
    PROFILE_DURATION,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD,
    PROFILE_COMMENT,
    PROFILE_DEFAULT_SAMPLE_TYPE,
};
enum {
    TYPE_NAME = 1,
    TYPE_UNIT
};
enum {
    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES,
    SAMPLE_LABEL
};
enum {
    LABEL_KEY = 1,
    LABEL_TEXT,
    LABEL_NUMBER
};
enum {
    MAPPING_ID = 1,
    MAPPING_START,
    MAPPING_LIMIT,
    MAPPING_PATH = 5,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS,
    MAPPING_HAS_FILES,
    MAPPING_HAS_LINES,
    MAPPING_HAS_INLINING,
};
enum {
    LOCATION_ID = 1,
    LOCATION_MAPPING,
    LOCATION_ADDRESS,
    LOCATION_LINE
};
enum {
    LINE_FUNCTION = 1,
    LINE_NUMBER
};
enum {
    FUNCTION_ID = 1,
    FUNCTION_NAME,
    FUNCTION_FILE = 4
};

enum {
    GZIP_WINDOW_BITS = 15 + 16,
    DEFAULT_MEMORY_LEVEL = 8,
    CHUNK_SIZE = 16384,
    /* A profile keeps file offsets, not addresses, so each file is given a place of its own. */
    MAPPING_SPACING_BITS = 40,
};

struct mapping {
    bool is_used;
    bool has_lines;
    uint64_t start;
    uint64_t last;
};

/* In pprof a function has one file. */
struct function_key {
    uint32_t function;
    uint32_t file;
};

struct writer {
    struct profile *profile;
    const struct tally *tally;
    const struct string_list *labels;
    bool has_counts;
    bool has_periods;
    struct string_table strings;
    VECTOR(struct function_key) functions;
    struct row_index function_index;
    bool *is_frame_used;
    struct mapping *mappings; /* by object */

    struct buffer pending;
    z_stream gzip;
    FILE *out;
};

static void put_text(struct writer *writer, struct buffer *message, unsigned field,
                     const char *text)
{
    SCOPED_BUFFER(printable);

    text_append_printable(&printable, text);
    protobuf_put_number(message, field,
                        string_table_intern(&writer->strings, buffer_string(&printable)));
}

static void compress_pending(struct writer *writer, int flush)
{
    uint8_t chunk[CHUNK_SIZE];

    writer->gzip.next_in = writer->pending.data;
    writer->gzip.avail_in = (uInt)writer->pending.size;
    do {
        writer->gzip.next_out = chunk;
        writer->gzip.avail_out = sizeof(chunk);
        deflate(&writer->gzip, flush);
        fwrite(chunk, 1, sizeof(chunk) - writer->gzip.avail_out, writer->out);
    } while (writer->gzip.avail_out == 0);
    writer->pending.size = 0;
}

static void emit(struct writer *writer, unsigned field, struct buffer *message)
{
    protobuf_put_part(&writer->pending, field, message);
    if (writer->pending.size >= CHUNK_SIZE)
        compress_pending(writer, Z_NO_FLUSH);
}

static void emit_type(struct writer *writer, unsigned field, const char *name, const char *unit)
{
    SCOPED_BUFFER(type);

    put_text(writer, &type, TYPE_NAME, name);
    put_text(writer, &type, TYPE_UNIT, strcmp(unit, "events") == 0 ? "count" : unit);
    emit(writer, field, &type);
}

static void emit_types(struct writer *writer)
{
    const struct tally *tally = writer->tally;
    const char *name = profile_text(writer->profile, tally_event(tally).name);
    const char *unit = profile_text(writer->profile, tally_event(tally).unit);
    bool is_anonymous = !*name || strcmp(name, "samples") == 0;

    writer->has_periods = !is_anonymous || tally_event(tally).is_weighed;
    writer->has_counts = !is_anonymous || !writer->has_periods;
    if (writer->has_counts)
        emit_type(writer, PROFILE_SAMPLE_TYPE, "samples", "count");
    if (writer->has_periods) {
        emit_type(writer, PROFILE_SAMPLE_TYPE, name, unit);
        emit_type(writer, PROFILE_PERIOD_TYPE, name, unit);
        protobuf_put_number(&writer->pending, PROFILE_PERIOD,
                            tally->samples ? tally->period / tally->samples : 0);
    }
    put_text(writer, &writer->pending, PROFILE_DEFAULT_SAMPLE_TYPE,
             is_anonymous || tally->selection.weighting == WEIGHT_SAMPLES ? "samples" : name);
}

static void put_label(struct writer *writer, struct buffer *sample, const char *key,
                      const char *text, uint32_t number)
{
    SCOPED_BUFFER(label);

    if (!*text && (int32_t)number <= 0)
        return;
    put_text(writer, &label, LABEL_KEY, key);
    put_text(writer, &label, LABEL_TEXT, text);
    protobuf_put_number(&label, LABEL_NUMBER, number);
    protobuf_put_part(sample, SAMPLE_LABEL, &label);
}

/* Ids start at 1, and frame 0 is what an empty stack shows. */
static uint64_t id_of_frame(uint32_t frame)
{
    return (uint64_t)frame + 1;
}

static void emit_sample(struct writer *writer, const struct tally_entry *entry)
{
    const struct profile *profile = writer->profile;
    const struct thread *thread = &profile->threads.items[entry->thread];
    uint32_t stack = entry->stack;
    SCOPED_BUFFER(sample);
    SCOPED_BUFFER(list);

    do {
        writer->is_frame_used[profile->stacks.items[stack].frame] = true;
        buffer_append_uleb(&list, id_of_frame(profile->stacks.items[stack].frame));
    } while ((stack = profile->stacks.items[stack].caller));
    protobuf_put_part(&sample, SAMPLE_LOCATIONS, &list);
    if (writer->has_counts)
        buffer_append_uleb(&list, entry->samples);
    if (writer->has_periods)
        buffer_append_uleb(&list, entry->period);
    protobuf_put_part(&sample, SAMPLE_VALUES, &list);
    put_label(writer, &sample, "thread", profile_text(profile, thread->name), 0);
    put_label(writer, &sample, "pid", "", thread->pid);
    put_label(writer, &sample, "tid", "", thread->tid);
    for (size_t i = 0; i + 1 < writer->labels->list.count; i += 2)
        put_label(writer, &sample, writer->labels->list.items[i], writer->labels->list.items[i + 1],
                  0);
    emit(writer, PROFILE_SAMPLE, &sample);
}

static uint64_t id_of_function(struct writer *writer, const struct location *location)
{
    struct function_key key = {location->function, location->file};

    return (uint64_t)INTERN_ROW(&writer->function_index, &writer->functions, sizeof(key), &key) + 1;
}

/* Returns the frame's address, and widens its mapping to hold that. */
static uint64_t map_frame(struct writer *writer, const struct frame *frame)
{
    struct mapping *mapping = &writer->mappings[frame->object];
    bool is_offset = frame->kind == FRAME_NATIVE;
    uint64_t start = is_offset ? (uint64_t)frame->object << MAPPING_SPACING_BITS : frame->address;
    uint64_t address = is_offset ? start + frame->address : frame->address;

    if (!mapping->is_used || start < mapping->start)
        mapping->start = start;
    if (address > mapping->last)
        mapping->last = address;
    mapping->is_used = true;
    mapping->has_lines |= writer->profile->locations.items[frame->location].line != 0;
    return address;
}

static void emit_location(struct writer *writer, uint32_t frame_id)
{
    struct profile *profile = writer->profile;
    struct frame frame = profile->frames.items[frame_id];
    SCOPED_BUFFER(message);
    SCOPED_BUFFER(line);

    protobuf_put_number(&message, LOCATION_ID, id_of_frame(frame_id));
    if (frame.object) {
        protobuf_put_number(&message, LOCATION_MAPPING, frame.object);
        protobuf_put_number(&message, LOCATION_ADDRESS, map_frame(writer, &frame));
    }
    for (uint32_t at = exported_location(profile, frame_id); at;) {
        const struct location *location = &profile->locations.items[at];

        protobuf_put_number(&line, LINE_FUNCTION, id_of_function(writer, location));
        protobuf_put_number(&line, LINE_NUMBER, location->line);
        protobuf_put_part(&message, LOCATION_LINE, &line);
        at = location->inlined_into;
    }
    emit(writer, PROFILE_LOCATION, &message);
}

static void emit_mapping(struct writer *writer, uint32_t object)
{
    const struct mapping *mapping = &writer->mappings[object];
    SCOPED_BUFFER(message);

    protobuf_put_number(&message, MAPPING_ID, object);
    protobuf_put_number(&message, MAPPING_START, mapping->start);
    protobuf_put_number(&message, MAPPING_LIMIT, mapping->last + (mapping->last < UINT64_MAX));
    put_text(writer, &message, MAPPING_PATH, object_path(writer->profile, object));
    put_text(writer, &message, MAPPING_BUILD_ID, object_build_id(writer->profile, object));
    protobuf_put_number(&message, MAPPING_HAS_FUNCTIONS, true);
    protobuf_put_number(&message, MAPPING_HAS_FILES, mapping->has_lines);
    protobuf_put_number(&message, MAPPING_HAS_LINES, mapping->has_lines);
    protobuf_put_number(&message, MAPPING_HAS_INLINING, mapping->has_lines);
    emit(writer, PROFILE_MAPPING, &message);
}

static void emit_functions(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    SCOPED_BUFFER(message);

    for (size_t i = 0; i < writer->functions.count; i++) {
        struct function_key key = writer->functions.items[i];

        protobuf_put_number(&message, FUNCTION_ID, i + 1);
        put_text(writer, &message, FUNCTION_NAME, function_name(profile, key.function));
        put_text(writer, &message, FUNCTION_FILE, profile_text(profile, key.file));
        emit(writer, PROFILE_FUNCTION, &message);
    }
}

static void emit_comment(void *context, const char *sentence)
{
    struct writer *writer = context;

    put_text(writer, &writer->pending, PROFILE_COMMENT, sentence);
}

static void emit_strings(struct writer *writer)
{
    SCOPED_BUFFER(text);

    for (uint32_t id = 0; id < writer->strings.texts.count; id++) {
        buffer_append_string(&text, string_table_text(&writer->strings, id));
        emit(writer, PROFILE_STRING, &text);
    }
}

static void emit_profile(struct writer *writer, const struct report *report)
{
    const struct profile *profile = report->profile;
    struct time_range time = report->tally->selection.time;
    uint64_t end = time.to_ns < profile->duration_ns ? time.to_ns : profile->duration_ns;

    emit_types(writer);
    VECTOR_EACH (entry, &report->tally->entries)
        emit_sample(writer, entry);
    for (uint32_t frame = 0; frame < profile->frames.count; frame++)
        if (writer->is_frame_used[frame])
            emit_location(writer, frame);
    for (uint32_t object = 1; object < profile->objects.count; object++)
        if (writer->mappings[object].is_used)
            emit_mapping(writer, object);
    emit_functions(writer);
    if (profile->started_unix_ns)
        protobuf_put_number(&writer->pending, PROFILE_TIME,
                            profile->started_unix_ns + time.from_ns);
    if (end > time.from_ns)
        protobuf_put_number(&writer->pending, PROFILE_DURATION, end - time.from_ns);
    describe_caveats(report, emit_comment, writer);
    emit_strings(writer);
}

void pprof_write(const struct report *report, const struct string_list *labels, FILE *out)
{
    SCOPED_FREE bool *is_frame_used = xcalloc(report->profile->frames.count, sizeof(bool));
    SCOPED_FREE struct mapping *mappings =
        xcalloc(report->profile->objects.count, sizeof(*mappings));
    struct writer writer = {
        report->profile,      report->tally, labels, .is_frame_used = is_frame_used,
        .mappings = mappings, .out = out};

    /* With these arguments it can fail only for want of memory. */
    if (deflateInit2(&writer.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                     DEFAULT_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        abort();
    emit_profile(&writer, report);
    compress_pending(&writer, Z_FINISH);

    deflateEnd(&writer.gzip);
    buffer_deinit(&writer.pending);
    string_table_deinit(&writer.strings);
    VECTOR_FREE(&writer.functions);
    row_index_deinit(&writer.function_index);
}

static void write_pprof(const struct report *report, FILE *out)
{
    pprof_write(report, &(struct string_list){0}, out);
}

const struct format format_pprof = {.is_binary = true, .write = write_pprof};
