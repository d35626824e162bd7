/* OpenTelemetry's OTLP over HTTP: one request for each batch. */
#include "fleet/destination.h"
#include "fleet/otlp_request.h"
#include "fleet/receiver.h"
#include "format/gzip.h"
#include "format/protobuf_reader.h"

#include <inttypes.h>

enum {
    REQUEST_LIMIT_MIB = 64,

    RESPONSE_PARTIAL_SUCCESS = 1,
    PARTIAL_REJECTED = 1,
    PARTIAL_MESSAGE = 2,
    STATUS_MESSAGE = 2,
};

struct otlp {
    struct receiver receiver;
    uint64_t samples_taken;
};

static struct error *open_otlp(const struct endpoint *endpoint, void **state)
{
    TRY(endpoint_check_parameters(endpoint, (const char *[]){"tenant", NULL}));

    struct otlp *otlp = xcalloc(1, sizeof(*otlp));

    receiver_init(&otlp->receiver, endpoint, "/v1development/profiles",
                  "Content-Type: application/x-protobuf\r\nContent-Encoding: gzip\r\n");
    *state = otlp;
    return NULL;
}

static void close_otlp(void *state)
{
    struct otlp *otlp = state;

    receiver_deinit(&otlp->receiver);
    free(otlp);
}

/* Empty if there is no such field, or if it is not a message at all. */
static struct reader bytes_of_field(struct reader message, uint64_t number)
{
    struct reader found = reader_of(NULL, 0, false);

    for (struct wire_field field; wire_next(&message, &field);)
        if (field.number == number)
            found = field.bytes;
    return message.failed ? reader_of(NULL, 0, false) : found;
}

/* The reply should be a Status, but a proxy's is text. */
static struct error *explain_failure(const struct otlp *otlp, int status,
                                     const struct buffer *reply)
{
    struct reader text = bytes_of_field(reader_of(reply->data, reply->size, false), STATUS_MESSAGE);
    SCOPED_BUFFER(message);

    buffer_append(&message, text.at, reader_left(&text));

    struct error *error =
        endpoint_failure(otlp->receiver.endpoint, status, message.size ? &message : reply);

    return status == 404 ? error_hint(error, "check that the server has a pipeline for profiles")
                         : error;
}

static int compare_sizes(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* The server does not say which profiles it rejected, so assume that they were the largest. */
static uint64_t samples_surely_taken(const struct batch *batch, uint64_t rejected)
{
    SCOPED_FREE uint64_t *sizes = xcalloc(batch->series.count, sizeof(*sizes));
    uint64_t taken = 0;

    VECTOR_EACH (count, &batch->counts)
        sizes[count->series] += count->samples;
    qsort(sizes, batch->series.count, sizeof(*sizes), compare_sizes);
    for (uint64_t i = rejected; i < batch->series.count; i++)
        taken += sizes[i];
    return taken;
}

static struct error *check_success(struct otlp *otlp, const struct batch *batch,
                                   const struct buffer *reply)
{
    struct reader partial =
        bytes_of_field(reader_of(reply->data, reply->size, false), RESPONSE_PARTIAL_SUCCESS);
    uint64_t rejected = wire_read_numbers(partial).of[PARTIAL_REJECTED];
    struct reader text = bytes_of_field(partial, PARTIAL_MESSAGE);
    SCOPED_FREE char *quote = endpoint_quote(otlp->receiver.endpoint, text.at, reader_left(&text));

    if (!rejected)
        return NULL;
    otlp->samples_taken = samples_surely_taken(batch, rejected);
    return error_new("the server rejected %" PRIu64 " of the batch's profiles%s%s", rejected,
                     *quote ? ": " : "", quote);
}

static struct error *write_body(const struct batch *batch, struct buffer *body)
{
    SCOPED_BUFFER(request);

    otlp_write_request(batch, &request);
    if (request.size > REQUEST_LIMIT_MIB * MIB || !gzip_pack(request.data, request.size, body))
        return error_hint(error_new("the request would be above %d MiB", REQUEST_LIMIT_MIB),
                          "send batches more often");
    return NULL;
}

/* The specification allows a second try only after the last four. But the others say nothing of the
 * batch, and a token that has expired should not cost the whole spool. */
static bool may_retry(int status)
{
    return status / 100 == 3 || status == 401 || status == 403 || status == 429 ||
           (status >= 502 && status <= 504);
}

static struct error *send_to_otlp(void *state, const struct batch *batch, bool *is_refused)
{
    struct otlp *otlp = state;
    SCOPED_BUFFER(body);
    SCOPED_BUFFER(reply);
    int status = 0;
    struct error *error = write_body(batch, &body);

    otlp->samples_taken = 0;
    *is_refused = error != NULL;
    TRY(error);
    error = receiver_post(&otlp->receiver, "", &body, &status, &reply);
    if (!status)
        return error;
    error_free(error); /* the status stands, whatever became of the rest of the answer */
    error = status / 100 == 2 ? check_success(otlp, batch, &reply)
                              : explain_failure(otlp, status, &reply);
    *is_refused = error && !may_retry(status);
    return error;
}

static uint64_t samples_taken(void *state)
{
    return ((const struct otlp *)state)->samples_taken;
}

const struct destination_kind destination_otlp = {
    .scheme = "otlp",
    .default_port = 4318,
    .default_tls_port = 4318,
    .needs_samples = true,
    .open = open_otlp,
    .send = send_to_otlp,
    .close = close_otlp,
    .samples_taken = samples_taken,
};
