/* A libFuzzer target for the small formats that come from another hotline, a server, a saved
 * session or a terminal. */
#include "made_up_server.h"
#include "scratch.h"
#include "support.h"

#include "cli/trace_bundle.h"
#include "hub/health.h"
#include "hub/trace_diagnostics.h"
#include "hub/trace_records.h"
#include "import/import.h"
#include "net/http_client.h"
#include "profile/profile_check.h"
#include "service/name_pattern.h"
#include "trace/order.h"
#include "tui/input.h"
#include "wire/trace_messages.h"

/* What is understood must be understood again after it was passed on. */
static void read_order(const uint8_t *data, size_t size)
{
    CLEANUP(trace_parcel_deinit) struct trace_parcel parcel = {0};
    CLEANUP(trace_parcel_deinit) struct trace_parcel again = {0};
    struct trace_message message;
    SCOPED_BUFFER(encoded);

    if (failed(trace_message_parse(&(struct message){.data = data, .size = size}, &message)) ||
        failed(trace_parcel_decode(&parcel, message.data, message.size)))
        return;
    trace_order_encode(&parcel.order, &encoded);
    if (failed(trace_parcel_decode(&again, encoded.data, encoded.size)))
        abort();
}

/* Whatever an agent prints, the page must get JSON. */
static void read_trace_output(const uint8_t *data, size_t size)
{
    CLEANUP(trace_records_deinit) struct trace_records records = {0};
    const char *text = (const char *)data;
    struct record_batch batch = {0};
    SCOPED_BUFFER(out);

    trace_records_add_output(&records, text, size / 2);
    trace_records_add_message(&records, text, size);
    trace_records_add_output(&records, text + size / 2, size - size / 2);
    trace_records_read(&records, 0, &batch);
    record_batch_append_json(&batch, &out);
    buffer_deinit(&batch.lines);

    json_auto_t *value = json_loadb((const char *)out.data, out.size,
                                    JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);

    if (!value)
        abort();
}

/* A script, a zero byte, and the tracer's messages about it. */
static void read_diagnostics(const uint8_t *data, size_t size)
{
    SCOPED_FREE char *text = text_of(data, size);

    json_decref(trace_diagnose(text, text + MIN(strlen(text) + 1, size), NULL));
}

static void read_bundle(const uint8_t *data, size_t size)
{
    CLEANUP(trace_bundle_deinit) struct trace_bundle bundle = {0};
    SCOPED_FD fd = file_of(data, size);

    if (!failed(trace_bundle_read_file(fd, &bundle)) && bundle.script)
        use_text(bundle.script->text);
}

static void read_health(const uint8_t *data, size_t size)
{
    json_auto_t *value = json_loadb((const char *)data, size, 0, NULL);
    CLEANUP(health_frame_deinit) struct health_frame frame = {0};
    struct health_summary summary = {0};

    if (!value || !health_frame_init(&frame, value))
        return;

    struct health_history *history = health_history_new();

    health_history_add(history, &frame);
    json_decref(health_history_select(history, ALL_HEALTH));
    health_history_release(history);
    health_summary_add(&summary, frame.value);
    json_decref(health_summary_value(&summary));
}

/* Its files are separated by form feeds. */
static void read_session(const uint8_t *data, size_t size)
{
    static const char *const NAMES[] = {"metadata.json", "metrics.json", "chunk_00000.txt",
                                        "chunk_00001.zst"};
    CLEANUP(remove_scratch) char *folder = make_scratch();
    CLEANUP(profile_deinit) struct profile profile;
    CLEANUP(tally_deinit) struct tally tally;
    struct import_outcome outcome;

    for (size_t i = 0, at = 0; i < COUNT_OF(NAMES) && at < size; i++) {
        const uint8_t *end = memchr(data + at, '\f', size - at);
        size_t length = end ? (size_t)(end - data) - at : size - at;
        SCOPED_FD fd = create_in(folder, NAMES[i]);

        fd_write_all(fd, data + at, length);
        at += length + 1;
    }
    profile_init(&profile);
    tally_init(&tally, &profile, (struct selection){.time = ALL_TIME});
    if (!failed(import_profile(folder, &(struct import_options){.places.sysroot = folder}, &profile,
                               tally_add, &tally, &outcome)) &&
        failed(profile_check(&profile)))
        abort();
    json_decref(health_files_select(folder, ALL_HEALTH));
}

static void read_name_pattern(const uint8_t *data, size_t size)
{
    SCOPED_FREE char *pattern = text_of(data, size);
    SCOPED_FREE bool *is_marked = NULL;
    CLEANUP(profile_deinit) struct profile profile;

    profile_init(&profile);
    error_free(mark_matching_names(&profile, pattern, &is_marked));
}

static void read_keys(const uint8_t *data, size_t size)
{
    struct input input;

    for (size_t at = 0, taken; at < size; at += taken) {
        input_parse((const char *)data + at, size - at, false, &input);
        taken = input_parse((const char *)data + at, size - at, true, &input);
        if (taken == 0 || taken > size - at)
            abort();
    }
}

static void read_reply(const uint8_t *data, size_t size)
{
    struct download download = {
        .url = "http://a/b/c?d", .authorities = "/dev/null", .size_limit = KIB, .cancel_fd = -1};
    SCOPED_BUFFER(body);

    made_up_reply.data = data;
    made_up_reply.size = size;
    error_free(http_download(&download, &body));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct fuzzed_reader READERS[] = {
        {'o', read_order},        {'r', read_trace_output}, {'d', read_diagnostics},
        {'b', read_bundle},       {'h', read_health},       {'s', read_session},
        {'n', read_name_pattern}, {'k', read_keys},         {'w', read_reply},
    };

    run_chosen_reader(READERS, COUNT_OF(READERS), data, size);
    return 0;
}
