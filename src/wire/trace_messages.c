#include "wire/trace_messages.h"

#include "base/reader.h"
#include "wire/framing.h"

#include <errno.h>

static const char *const LEVEL_NAMES[] = {"", "absent", "forbidden", "allowed", "unsafe"};

void trace_message_send(struct wire_link *link, enum message_kind kind,
                        struct trace_message message)
{
    SCOPED_BUFFER(payload);

    framing_append_u32(&payload, message.run);
    buffer_append_byte(&payload, (uint8_t)message.verb);
    buffer_append(&payload, message.data, message.size);
    wire_link_send(link, kind, payload.data, payload.size);
}

struct error *trace_message_parse(const struct message *message, struct trace_message *parsed)
{
    struct reader reader = reader_of(message->data, message->size, true);

    parsed->run = reader_u32(&reader);
    parsed->verb = reader_u8(&reader);
    parsed->data = reader.at;
    parsed->size = reader_left(&reader);
    return reader.failed ? error_new("a message about a trace is cut short") : NULL;
}

void trace_message_acknowledge(struct wire_link *link, const struct trace_message *news,
                               size_t *owed)
{
    for (*owed += news->size; *owed >= TRACE_CREDIT; *owed -= TRACE_CREDIT)
        trace_message_send(link, MESSAGE_TRACE_REQUEST,
                           (struct trace_message){.run = news->run, .verb = REQUEST_MORE});
}

struct error *trace_check_order_size(size_t size)
{
    if (size <= MESSAGE_SIZE_LIMIT - TRACE_HEADER_SIZE)
        return NULL;
    return error_numbered(EFBIG, error_new("with its imports and headers, the script is over the "
                                           "limit of %zu MiB for a device",
                                           MESSAGE_SIZE_LIMIT / MIB));
}

const char *tracing_level_name(enum tracing_level level)
{
    return LEVEL_NAMES[level];
}

enum tracing_level tracing_level_of(const json_t *hello)
{
    const char *name = json_string_value(json_object_get(hello, "tracing"));

    for (size_t i = 0; name && i < COUNT_OF(LEVEL_NAMES); i++)
        if (strcmp(name, LEVEL_NAMES[i]) == 0)
            return (enum tracing_level)i;
    return TRACING_UNKNOWN;
}

static struct error *refusal(const char *cause, const char *fix)
{
    return error_numbered(EACCES, error_hint(error_new("%s", cause), "%s", fix));
}

struct error *tracing_level_check(enum tracing_level level, bool needs_unsafe)
{
    if (level == TRACING_UNKNOWN)
        return refusal("the device's agent is of a kind or an age that cannot trace",
                       "install the current one, with `hotline push-agent`");
    if (level == TRACING_ABSENT)
        return refusal("the device's agent cannot trace, as it was built without the tracer",
                       "tracing needs x86_64 or little-endian aarch64; other devices can only be "
                       "profiled");
    if (level == TRACING_FORBIDDEN)
        return refusal("the device's agent does not allow tracing",
                       needs_unsafe ? "start it with --allow-trace --allow-unsafe"
                                    : "start it with --allow-trace");
    if (level == TRACING_ALLOWED && needs_unsafe)
        return refusal("the device's agent allows neither --unsafe nor -c",
                       "start it with --allow-trace --allow-unsafe");
    return NULL;
}
