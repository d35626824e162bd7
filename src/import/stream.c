/* What `hotline-agent --output` writes. Several captures are read as one, end to end. */
#include "wire/stream.h"

#include "base/reader.h"
#include "import/importer.h"
#include "profile/profile_check.h"
#include "wire/framing.h"
#include "wire/link.h"

#include <inttypes.h>

#define MAGIC_SIZE (sizeof(STREAM_FILE_MAGIC) - 1)
static const size_t CHECKSUM_SIZE = 4;

struct stream_file {
    struct import *import;
    struct stream_decoder *decoder;
    char *capture; /* the id of the one at hand */
    bool has_ended;
    uint64_t next;
    size_t capture_count;

    /* Of the captures before it. The profile has only its own until it is over. */
    uint64_t started_unix_ns;
    uint64_t duration_ns;
    VECTOR(uint64_t) losses;
    VECTOR(uint64_t) counters;
};

static void stream_file_deinit(struct stream_file *file)
{
    stream_decoder_free(file->decoder);
    free(file->capture);
    VECTOR_FREE(&file->losses);
    VECTOR_FREE(&file->counters);
}

static enum fit recognise(struct slice start)
{
    return slice_starts_with(start, STREAM_FILE_MAGIC) ? FIT_CERTAIN : FIT_NONE;
}

static void move_into(uint64_t *total, uint64_t *part, uint64_t limit)
{
    *total = *part < limit - *total ? *total + *part : limit;
    *part = 0;
}

static void set_totals_aside(struct stream_file *file)
{
    struct profile *profile = file->import->profile;

    if (!file->started_unix_ns)
        file->started_unix_ns = profile->started_unix_ns;
    move_into(&file->duration_ns, &profile->duration_ns, INT64_MAX / 2);
    VECTOR_RESIZE(&file->losses, profile->events.count);
    for (size_t i = 0; i < profile->events.count; i++)
        move_into(&file->losses.items[i], &profile->events.items[i].lost,
                  INT64_MAX / IMPORT_EVENT_LIMIT);
    VECTOR_RESIZE(&file->counters, profile->counters.count);
    for (size_t i = 0; i < profile->counters.count; i++)
        move_into(&file->counters.items[i], &profile->counters.items[i].value, INT64_MAX);
}

static void finish_totals(struct stream_file *file)
{
    struct profile *profile = file->import->profile;

    set_totals_aside(file);
    profile->started_unix_ns = file->started_unix_ns;
    profile->duration_ns = file->duration_ns;
    for (size_t i = 0; i < file->losses.count; i++)
        profile->events.items[i].lost = file->losses.items[i];
    for (size_t i = 0; i < file->counters.count; i++)
        profile->counters.items[i].value = file->counters.items[i];
    if (file->capture_count > 1)
        profile_add_noticef(profile, "%s holds %zu captures, which are shown one after another",
                            file->import->name, file->capture_count);
}

static struct error *begin_stream(struct stream_file *file, const struct message *message)
{
    json_t *value;

    TRY(message_parse(message, &value));

    const char *id = json_string_value(json_object_get(value, "capture"));

    if (!file->capture || !id || strcmp(id, file->capture) != 0) {
        if (file->capture && !file->has_ended)
            import_ends_early(file->import, "one of its captures has no end");
        set_totals_aside(file);
        free(file->capture);
        file->capture = xstrdup(id ? id : "");
        file->capture_count++;
        file->next = 0;
    }
    json_decref(value);
    file->has_ended = false;
    stream_decoder_free(file->decoder);
    file->decoder = stream_decoder_new(file->import->profile);
    return NULL;
}

static struct error *take_message(struct stream_file *file, const struct message *message)
{
    if (message->kind == MESSAGE_CAPTURE)
        return begin_stream(file, message);
    file->has_ended |= message->kind == MESSAGE_END;
    if (message->kind != MESSAGE_SAMPLES)
        return NULL;
    if (!file->decoder)
        return error_new("samples come before their capture");
    return stream_decode(file->decoder, message->data, message->size, &file->next);
}

static struct error *read_header(struct input *input)
{
    if (input_fill(input, MAGIC_SIZE + 1) <= MAGIC_SIZE ||
        memcmp(input->at, STREAM_FILE_MAGIC, MAGIC_SIZE) != 0)
        return error_new("its header is not whole");
    if (input->at[MAGIC_SIZE] != PROTOCOL_VERSION)
        return error_hint(error_new("it is of version %u, and this hotline reads version %d",
                                    input->at[MAGIC_SIZE], PROTOCOL_VERSION),
                          "use a hotline that is as new as the agent");
    input->at += MAGIC_SIZE + 1;
    return NULL;
}

static struct error *read_message(struct stream_file *file)
{
    struct input *input = file->import->input;
    struct message_header header;

    /* Files may have been joined. */
    if (*input->at == (uint8_t)STREAM_FILE_MAGIC[0])
        return read_header(input);
    if (input_fill(input, MESSAGE_HEADER_SIZE) < MESSAGE_HEADER_SIZE)
        return error_new("it is cut short");
    TRY(framing_read_header(input->at, &header));

    size_t size = MESSAGE_HEADER_SIZE + header.size;

    if (input_fill(input, size + CHECKSUM_SIZE) < size + CHECKSUM_SIZE)
        return error_new("it is cut short");

    struct reader checksum = reader_of(input->at + size, CHECKSUM_SIZE, true);
    struct message message = {header.kind, input->at + MESSAGE_HEADER_SIZE, header.size};

    if (reader_u32(&checksum) != stream_file_checksum(input->at, size))
        return error_new("a message is damaged");
    TRY(take_message(file, &message));
    input->at += size + CHECKSUM_SIZE;
    return NULL;
}

static struct error *pass_samples_on(const struct stream_file *file)
{
    const struct import *import = file->import;
    struct profile *profile = import->profile;
    size_t count = profile->new_samples.count;

    VECTOR_EACH (sample, &profile->new_samples)
        sample->time_ns += file->duration_ns;
    profile->new_samples.count = 0;
    return count ? import->sink(import->context, profile->new_samples.items, count) : NULL;
}

static struct error *read_stream(struct import *import)
{
    CLEANUP(stream_file_deinit) struct stream_file file = {.import = import};
    struct error *error = read_header(import->input);

    if (error)
        return error_context(error, "cannot read %s", import->name);
    import->outcome.has_times = true;
    while (!error && input_fill(import->input, 1) > 0) {
        error = read_message(&file);
        if (!error)
            TRY(pass_samples_on(&file));
    }
    if (error)
        import_ends_early(import, "at byte %" PRIu64 ", %s", input_offset(import->input),
                          error->message);
    else if (!file.has_ended)
        import_ends_early(import, "the agent did not finish it");
    error_free(error);
    finish_totals(&file);
    error = profile_check(import->profile);
    return error ? error_context(error, "cannot read %s", import->name) : NULL;
}

const struct importer importer_stream = {"stream", recognise, read_stream};
