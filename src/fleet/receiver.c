#include "fleet/receiver.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

enum {
    REPLY_LIMIT = 4 * MIB,
    SILENCE_SECONDS = 30,
    LONGEST_PAUSE_SECONDS = 15 * 60,
};

static const char SERVICE_NAME[] = "service_name";

void receiver_init(struct receiver *receiver, const struct endpoint *endpoint, const char *route,
                   const char *headers)
{
    const char *path = endpoint_path(endpoint);
    const char *tenant = endpoint_parameter(endpoint, "tenant");

    *receiver = (struct receiver){
        .endpoint = endpoint,
        .path = xasprintf("%s%s", path, text_ends_with(path, route) ? "" : route),
        .headers =
            tenant ? xasprintf("%sX-Scope-OrgID: %s\r\n", headers, tenant) : xstrdup(headers),
    };
}

void receiver_deinit(struct receiver *receiver)
{
    free(receiver->path);
    free(receiver->headers);
}

struct error *receiver_post(struct receiver *receiver, const char *query, const struct buffer *body,
                            int *status, struct buffer *reply)
{
    SCOPED_FREE char *target = xasprintf("%s%s", receiver->path, query);
    uint64_t pause_s = 0;
    struct endpoint_request request = {
        target,          receiver->headers,        body->data, body->size, REPLY_LIMIT,
        SILENCE_SECONDS, .retry_after_s = &pause_s};

    *status = 0;
    if (clock_now(CLOCK_MONOTONIC) < receiver->quiet_until_ns)
        return error_new("the server asked for a pause");
    TRY(endpoint_post(receiver->endpoint, &request, status, reply));
    if (*status == 429 || *status >= 500)
        receiver->quiet_until_ns =
            clock_now(CLOCK_MONOTONIC) +
            (pause_s < LONGEST_PAUSE_SECONDS ? pause_s : LONGEST_PAUSE_SECONDS) * NS_PER_SECOND;
    return NULL;
}

static int compare_counts(const void *left, const void *right)
{
    const struct batch_count *a = left;
    const struct batch_count *b = right;

    if (a->series != b->series)
        return COMPARE(a->series, b->series);
    return a->stack != b->stack ? COMPARE(a->stack, b->stack)
                                : COMPARE(a->thread_name, b->thread_name);
}

struct batch_count *counts_by_series(const struct batch *batch)
{
    VECTOR(struct batch_count) counts;

    VECTOR_COPY(&counts, &batch->counts);
    VECTOR_SORT(&counts, compare_counts);
    return counts.items;
}

size_t length_of_series(const struct batch_count *counts, size_t limit)
{
    size_t length = 0;

    while (length < limit && counts[length].series == counts[0].series)
        length++;
    return length;
}

static void add_label(struct series *labels, struct label label)
{
    if (*label.value && strcmp(label.name, SERVICE_NAME) != 0 && !series_label(labels, label.name))
        VECTOR_PUSH(&labels->labels, label);
}

struct series labels_of_series(const struct batch *batch, uint32_t series)
{
    struct series labels = {0};

    VECTOR_EACH (label, &batch->series.items[series].labels)
        add_label(&labels, *label);
    VECTOR_EACH (label, &batch->host.labels)
        add_label(&labels, *label);
    return labels;
}

static const char *value_of(const struct batch *batch, uint32_t series, const char *name)
{
    const char *value = series_label(&batch->series.items[series], name);

    return value ?: series_label(&batch->host, name) ?: "";
}

char *service_of_series(const struct batch *batch, uint32_t series)
{
    static const char SUFFIX[] = ".service";
    const char *given = value_of(batch, series, SERVICE_NAME);
    const char *unit = value_of(batch, series, LABEL_UNIT);
    const char *executable = value_of(batch, series, LABEL_EXECUTABLE);

    if (!*given)
        given = value_of(batch, series, "service");
    if (*given)
        return xstrdup(given);
    /* A container's unit is its engine, and user@ holds all of a desktop. */
    if (text_ends_with(unit, SUFFIX) && strlen(unit) > strlen(SUFFIX) &&
        !text_starts_with(unit, "user@") && !*value_of(batch, series, LABEL_CONTAINER))
        return xasprintf("%.*s", (int)(strlen(unit) - strlen(SUFFIX)), unit);
    if (*executable == '/')
        executable = path_basename(executable);
    return xstrdup(*executable ? executable : "unknown_service");
}
