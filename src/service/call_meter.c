#include "service/call_meter.h"

#include "format/json_values.h"
#include "trace/worker.h"

#include <jansson.h>

enum {
    RATE_LIMIT = 1000
};

/* A worker takes an order that owns its parts. */
static struct error *start_worker(const char *script, int pid, struct trace_worker **worker)
{
    SCOPED_ARENA(arena);
    SCOPED_BUFFER(encoded);
    struct trace_parcel *parcel = xcalloc(1, sizeof(*parcel));
    const struct trace_order order = {
        .source = source_new(&arena, "measure", script, strlen(script)),
        .pid = pid,
        .format = OUTPUT_RICH_JSON,
    };

    trace_order_encode(&order, &encoded);

    struct error *error = trace_parcel_decode(parcel, encoded.data, encoded.size);

    if (!error)
        return trace_worker_start(parcel, worker);
    trace_parcel_deinit(parcel);
    free(parcel);
    return error;
}

struct error *call_meter_start(const char *script, int pid, struct call_meter **meter)
{
    struct trace_worker *worker = NULL;

    TRY(start_worker(script, pid, &worker));
    trace_worker_proceed(worker, (struct trace_hosting){0});
    *meter = xcalloc(1, sizeof(**meter));
    (*meter)->worker = worker;
    return NULL;
}

void call_meter_free(struct call_meter *meter)
{
    if (!meter)
        return;
    trace_worker_free(meter->worker);
    VECTOR_FREE(&meter->rates);
    VECTOR_FREE(&meter->buckets);
    buffer_deinit(&meter->output);
    error_free(meter->error);
    free(meter->complaint);
    free(meter);
}

int call_meter_fd(const struct call_meter *meter)
{
    return trace_worker_fd(meter->worker);
}

static void add_rate(struct call_meter *meter, uint64_t calls)
{
    if (meter->rates.count == RATE_LIMIT)
        memmove(meter->rates.items, meter->rates.items + 1, --meter->rates.count * sizeof(calls));
    VECTOR_PUSH(&meter->rates, calls);
}

static void set_buckets(struct call_meter *meter, const json_t *buckets)
{
    meter->buckets.count = 0;
    meter->timed = 0;
    for (size_t i = 0; i < json_array_size(buckets); i++) {
        const json_t *each = json_array_get(buckets, i);
        struct latency_bucket bucket = {(uint64_t)member_integer(each, "min"),
                                        (uint64_t)member_integer(each, "max") + 1,
                                        (uint64_t)member_integer(each, "count")};

        VECTOR_PUSH(&meter->buckets, bucket);
        meter->timed += bucket.calls;
    }
}

static void complain(struct call_meter *meter, const char *text)
{
    free(meter->complaint);
    meter->complaint = xasprintf("%.*s", (int)strcspn(text, "\n"), text);
}

static void take_record(struct call_meter *meter, const uint8_t *line, size_t size)
{
    json_auto_t *record = json_loadb((const char *)line, size, 0, NULL);
    const json_t *data = json_object_get(record, "data");
    const char *message = json_string_value(json_object_get(record, "msg"));

    if (message)
        complain(meter, message);
    else if (json_object_get(data, "@calls"))
        add_rate(meter, (uint64_t)member_integer(data, "@calls"));
    else if (json_object_get(data, "@latency_ns"))
        set_buckets(meter, json_object_get(data, "@latency_ns"));
    else
        meter->lost_events += (uint64_t)member_integer(data, "events");
}

static void take_output(struct call_meter *meter, const struct buffer *text)
{
    struct buffer *output = &meter->output;

    buffer_append(output, text->data, text->size);
    for (uint8_t *end; output->size && (end = memchr(output->data, '\n', output->size));) {
        size_t length = (size_t)(end - output->data) + 1;

        take_record(meter, output->data, length);
        output->size -= length;
        memmove(output->data, end + 1, output->size);
    }
}

/* The script is not the user's, so a place in it would only confuse. */
static struct error *without_place(struct error *error)
{
    static const char LEVEL[] = "ERROR: ";
    const char *text = error ? strstr(error->message, LEVEL) : NULL;

    if (!text)
        return error;

    const char *hint = strstr(text, "\nHINT: ");

    text += strlen(LEVEL);
    hint = hint ? hint + strlen("\nHINT: ") : error->hint;

    struct error *plain = error_new("%.*s", (int)strcspn(text, "\n"), text);

    if (hint)
        plain = error_hint(plain, "%.*s", (int)strcspn(hint, "\n"), hint);
    error_free(error);
    return plain;
}

void call_meter_work(struct call_meter *meter)
{
    SCOPED_BUFFER(content);
    int status;

    for (enum trace_news_kind kind; trace_worker_take_news(meter->worker, &kind, &content);
         content.size = 0) {
        meter->is_attached |= kind == NEWS_ATTACHED;
        meter->has_ended |= kind == NEWS_ENDED;
        if (kind == NEWS_OUTPUT)
            take_output(meter, &content);
        else if (kind == NEWS_MESSAGES)
            complain(meter, buffer_string(&content));
        else if (kind == NEWS_ENDED)
            meter->error = without_place(trace_ending_decode(content.data, content.size, &status));
    }
}

uint64_t call_meter_bound_ns(const struct call_meter *meter, double share)
{
    uint64_t calls = 0;

    VECTOR_EACH (bucket, &meter->buckets) {
        calls += bucket->calls;
        if (calls && (double)calls >= share * (double)meter->timed)
            return bucket->to_ns;
    }
    return 0;
}
