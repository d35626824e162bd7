/* Pyroscope's ingest API. A request has one set of labels, so a batch goes in parts, and those that
 * were answered are noted in order not to send them again. */
#include "base/clock.h"
#include "base/file.h"
#include "base/reader.h"
#include "base/text.h"
#include "fleet/destination.h"
#include "fleet/receiver.h"
#include "format/pprof.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>

enum {
    STACKS_PER_PART = 4000, /* by default it takes 16,000, and 2 MB at once */
    VALUE_LIMIT = 2048,
    UNEXPLAINED_TRIES = 8,
    NOTE_VERSION = 1,
    NOTE_SIZE = 128,
};

/* How far a batch has got. */
struct progress {
    uint64_t batch;  /* the start of its id */
    uint64_t counts; /* that were answered, in order of series */
    uint64_t refused_samples;
};

struct pyroscope {
    struct receiver receiver;
    bool has_threads;
    struct progress progress;
    int note_fd;
    int unexplained_failures; /* of the part at hand */
    struct error *refusal;    /* the first of the batch at hand */
    uint64_t samples_taken;
};

/* One request. */
struct part {
    const struct batch *batch;
    struct profile *profile; /* a copy of the batch's, as writing adds to it */
    const struct batch_count *counts;
    size_t count;
    uint64_t ordinal; /* within its series */
};

static struct error *open_pyroscope(const struct endpoint *endpoint, void **state)
{
    const char *threads = endpoint_parameter(endpoint, "threads") ?: "false";

    TRY(endpoint_check_parameters(endpoint, (const char *[]){"tenant", "threads", NULL}));
    if (strcmp(threads, "true") != 0 && strcmp(threads, "false") != 0)
        return error_usage("the URL's parameter 'threads' must be true or false");

    struct pyroscope *pyroscope = xcalloc(1, sizeof(*pyroscope));

    receiver_init(&pyroscope->receiver, endpoint, "/ingest",
                  "Content-Type: application/octet-stream\r\n");
    pyroscope->has_threads = strcmp(threads, "true") == 0;
    pyroscope->note_fd = -1;
    *state = pyroscope;
    return NULL;
}

static void close_pyroscope(void *state)
{
    struct pyroscope *pyroscope = state;

    receiver_deinit(&pyroscope->receiver);
    fd_close(&pyroscope->note_fd);
    error_free(pyroscope->refusal);
    free(pyroscope);
}

/* The note is a line of hexadecimal numbers: its version, then the progress. */
static struct error *keep_notes_in(void *state, const char *folder)
{
    struct pyroscope *pyroscope = state;
    SCOPED_FREE char *path = xasprintf("%s/pyroscope.progress", folder);
    char note[NOTE_SIZE] = "", *at;

    pyroscope->note_fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (pyroscope->note_fd < 0)
        return error_system(errno, "cannot open %s", path);
    fd_read_at(pyroscope->note_fd, note, sizeof(note) - 1, 0);
    if (strtoull(note, &at, 16) == NOTE_VERSION) {
        pyroscope->progress.batch = strtoull(at, &at, 16);
        pyroscope->progress.counts = strtoull(at, &at, 16);
        pyroscope->progress.refused_samples = strtoull(at, &at, 16);
    }
    return NULL;
}

/* A full disk must not stop the sending, which is what empties it. */
static void write_note(const struct pyroscope *pyroscope)
{
    const struct progress *progress = &pyroscope->progress;
    SCOPED_FREE char *note =
        xasprintf("%x %016" PRIx64 " %016" PRIx64 " %016" PRIx64 "\n", NOTE_VERSION,
                  progress->batch, progress->counts, progress->refused_samples);

    if (pyroscope->note_fd >= 0 && lseek(pyroscope->note_fd, 0, SEEK_SET) == 0)
        fd_write_all(pyroscope->note_fd, note, strlen(note));
}

/* Printable, and as long as Pyroscope allows. The caller frees it. */
static char *fitted_value(const char *value)
{
    SCOPED_BUFFER(text);

    text_append_printable(&text, value);
    if (text.size > VALUE_LIMIT) {
        text.size = VALUE_LIMIT;
        while ((text.data[text.size] & 0xc0) == 0x80)
            text.size--;
    }
    return buffer_take_string(&text);
}

/* The syntax of a name has no escapes, and trims spaces. */
static bool fits_in_name(const char *value)
{
    return !strpbrk(value, ",{}=") && isgraph((unsigned char)value[0]) &&
           isgraph((unsigned char)value[strlen(value) - 1]);
}

/* "SERVICE{NAME=VALUE,...}". The labels that cannot be spelt there go to `others`, for the samples,
 * whose labels Pyroscope adds to those of the series. */
static char *spell_name(const struct part *part, struct string_list *others)
{
    SCOPED_FREE char *given = service_of_series(part->batch, part->counts->series);
    SCOPED_FREE char *service = fitted_value(given);
    struct series labels = labels_of_series(part->batch, part->counts->series);
    SCOPED_BUFFER(name);

    for (char *at = service; *at; at++)
        buffer_append_byte(&name, isalnum((unsigned char)*at) || strchr("-./", *at) ? *at : '_');
    if (!fits_in_name(service))
        memcpy(service, name.data, name.size);
    buffer_printf(&name, "{service_name=%s", service);
    VECTOR_EACH (label, &labels.labels) {
        SCOPED_FREE char *value = fitted_value(label->value);

        if (text_starts_with(label->name, "__"))
            continue; /* Pyroscope's own */
        if (fits_in_name(value)) {
            buffer_printf(&name, ",%s=%s", label->name, value);
        } else {
            VECTOR_PUSH(&others->list, label->name);
            VECTOR_PUSH(&others->list,
                        profile_text(part->profile, profile_string(part->profile, value)));
        }
    }
    VECTOR_FREE(&labels.labels);
    buffer_append_byte(&name, '}');
    return buffer_take_string(&name);
}

static char *spell_query(const struct part *part, const char *name)
{
    const struct profile *profile = &part->batch->profile;
    uint64_t period_ns = part->batch->period_ns ?: NS_PER_SECOND;
    uint64_t end_ns = profile->started_unix_ns + profile->duration_ns;
    SCOPED_BUFFER(query);

    buffer_append_string(&query, "?name=");
    buffer_append_url_text(&query, name);
    buffer_printf(&query,
                  "&from=%" PRIu64 "&until=%" PRIu64 "&format=pprof&spyName=hotline"
                  "&sampleRate=%" PRIu64,
                  profile->started_unix_ns / NS_PER_SECOND,
                  (end_ns + NS_PER_SECOND - 1) / NS_PER_SECOND,
                  (NS_PER_SECOND + period_ns / 2) / period_ns);
    return buffer_take_string(&query);
}

static struct error *write_body(const struct part *part, bool has_threads,
                                const struct string_list *labels, struct buffer *body)
{
    struct profile *profile = part->profile;
    uint32_t event = profile_event(profile, "cpu", "nanoseconds");
    SCOPED_VECTOR(struct sample) samples = {0};
    CLEANUP(tally_deinit) struct tally tally;
    char *data = NULL;
    size_t size = 0;

    for (const struct batch_count *at = part->counts; at < part->counts + part->count; at++) {
        const char *thread = has_threads ? profile_text(profile, at->thread_name) : "";

        VECTOR_PUSH(&samples, (struct sample){.period = at->samples * part->batch->period_ns,
                                              .stack = at->stack,
                                              .thread = profile_thread(profile, 0, 0, thread),
                                              .event = event,
                                              .repeats = at->samples - 1});
    }
    /* Profiles with the same labels and time would pass for copies of each other. */
    profile->started_unix_ns = part->batch->profile.started_unix_ns + part->ordinal * NS_PER_MS;
    tally_init(&tally, profile, (struct selection){.event = event, .time = ALL_TIME});
    TRY(tally_add(&tally, samples.items, samples.count));

    FILE *out = open_memstream(&data, &size);

    if (!out)
        abort(); /* for want of memory */
    pprof_write(&(struct report){.profile = profile, .tally = &tally, .is_complete = true}, labels,
                out);
    fclose(out);
    *body = (struct buffer){(uint8_t *)data, size, size};
    return NULL;
}

/* It answers 422 both for a profile that it will never take and for a failure of its own. */
static bool is_final(struct pyroscope *pyroscope, int status, const char *reply)
{
    if (status != 422)
        return status == 400 || status == 413;
    return strstr(reply, "invalid_argument: ") ||
           ++pyroscope->unexplained_failures >= UNEXPLAINED_TRIES;
}

static struct error *send_part(struct pyroscope *pyroscope, const struct part *part,
                               bool *is_refused)
{
    SCOPED_FREE struct string_list others = {0};
    SCOPED_FREE char *name = spell_name(part, &others);
    SCOPED_FREE char *query = spell_query(part, name);
    SCOPED_BUFFER(body);
    SCOPED_BUFFER(reply);
    int status;

    *is_refused = true;
    TRY(write_body(part, pyroscope->has_threads, &others, &body));
    *is_refused = false;

    struct error *error = receiver_post(&pyroscope->receiver, query, &body, &status, &reply);

    if (status / 100 == 2) {
        error_free(error); /* it has the part, whatever became of the rest of its answer */
        return NULL;
    }
    TRY(error);
    *is_refused = is_final(pyroscope, status, buffer_string(&reply));
    return endpoint_failure(pyroscope->receiver.endpoint, status, &reply);
}

/* A refused part does not hold up the others. */
static struct error *settle_part(struct pyroscope *pyroscope, const struct part *part)
{
    bool is_refused;
    struct error *error = send_part(pyroscope, part, &is_refused);

    if (error && !is_refused)
        return error;
    for (size_t i = 0; error && i < part->count; i++)
        pyroscope->progress.refused_samples += part->counts[i].samples;
    if (!pyroscope->refusal)
        pyroscope->refusal = TAKE(error);
    error_free(error);
    pyroscope->unexplained_failures = 0;
    pyroscope->progress.counts += part->count;
    write_note(pyroscope);
    return NULL;
}

static struct error *send_parts(struct pyroscope *pyroscope, const struct batch *batch)
{
    SCOPED_FREE struct batch_count *counts = counts_by_series(batch);
    CLEANUP(profile_deinit) struct profile profile;
    struct part part = {.batch = batch, .profile = &profile};

    profile_init_copy(&profile, &batch->profile);
    if (batch->lost)
        profile_add_noticef(&profile, "the host lost %" PRIu64 " samples", batch->lost);
    for (size_t next = 0; next < batch->counts.count; next += part.count) {
        size_t left = batch->counts.count - next;

        part.ordinal =
            next && counts[next - 1].series == counts[next].series ? part.ordinal + 1 : 0;
        part.counts = counts + next;
        part.count = length_of_series(part.counts, left < STACKS_PER_PART ? left : STACKS_PER_PART);
        if (next >= pyroscope->progress.counts)
            TRY(settle_part(pyroscope, &part));
    }
    return NULL;
}

static struct error *send_to_pyroscope(void *state, const struct batch *batch, bool *is_refused)
{
    struct pyroscope *pyroscope = state;
    struct reader id = reader_of(batch->id, sizeof(batch->id), true);
    uint64_t id_start = reader_uint(&id, sizeof(id_start));
    uint64_t samples = batch_samples(batch);

    if (pyroscope->progress.batch != id_start) {
        pyroscope->progress = (struct progress){.batch = id_start};
        pyroscope->unexplained_failures = 0;
        error_free(TAKE(pyroscope->refusal));
    }
    *is_refused = false;
    TRY(send_parts(pyroscope, batch));

    uint64_t refused = pyroscope->progress.refused_samples;

    if (!refused)
        return NULL;
    *is_refused = true;
    pyroscope->samples_taken = samples > refused ? samples - refused : 0;
    return pyroscope->refusal ? TAKE(pyroscope->refusal)
                              : error_new("the server refused a part before a restart");
}

static uint64_t samples_taken(void *state)
{
    return ((const struct pyroscope *)state)->samples_taken;
}

const struct destination_kind destination_pyroscope = {
    .scheme = "pyroscope",
    .default_port = 4040,
    .default_tls_port = 443,
    .needs_samples = true,
    .open = open_pyroscope,
    .send = send_to_pyroscope,
    .close = close_pyroscope,
    .keep_notes_in = keep_notes_in,
    .samples_taken = samples_taken,
};
