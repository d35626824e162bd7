/* What a session says itself, above all about what was dropped. */
#include "base/text.h"
#include "trace/session_parts.h"

#include <inttypes.h>

static struct error *hand_over(struct trace_session *session, enum trace_stream stream,
                               struct buffer *text)
{
    const struct trace_sink *sink = &session->options.sink;
    size_t size = text->size;

    text->size = 0;
    if (!size)
        return NULL;
    if (!session->capture)
        return sink->write(sink->context, stream, text->data, size);
    buffer_append(session->capture, text->data, size);
    return NULL;
}

struct error *session_flush(struct trace_session *session)
{
    TRY(hand_over(session, TRACE_OUTPUT, &session->output));
    return hand_over(session, TRACE_MESSAGES, &session->messages);
}

void session_warn(struct trace_session *session, const char *format, ...)
{
    va_list arguments;

    if (session->options.hides_warnings)
        return;
    buffer_append_string(&session->messages, "WARNING: ");
    va_start(arguments, format);
    buffer_vprintf(&session->messages, format, arguments);
    va_end(arguments);
    buffer_append_byte(&session->messages, '\n');
}

void session_complain(struct trace_session *session, struct error *error)
{
    if (!error)
        return;
    buffer_append_string(&session->messages, "ERROR: ");
    text_append_printable(&session->messages, error->message);
    buffer_append_byte(&session->messages, '\n');
    error_free(error);
}

uint64_t session_count_lost(const struct trace_session *session)
{
    return shared_load(&session->storage.state->lost_events) - session->lost_ignored +
           (session->packets ? packets_count_lost(session->packets) : 0);
}

void session_report_lost(struct trace_session *session)
{
    uint64_t lost = session_count_lost(session);

    if (lost > session->lost_reported)
        printer_lost(session->printer, lost - session->lost_reported);
    session->lost_reported = lost;
}

static void report_drops(struct trace_session *session, const struct script_map *map)
{
    uint64_t drops =
        map->drops_offset ? shared_load(storage_word(&session->storage, map->drops_offset)) : 0;

    if (drops)
        session_warn(session,
                     "Map full; can't update element. %" PRIu64 " %s to %s %s dropped: raise %s "
                     "above %" PRIu64 ".",
                     drops, drops == 1 ? "update" : "updates", map->name,
                     drops == 1 ? "was" : "were",
                     map->is_declared ? "the size in its declaration" : "max_map_keys",
                     map->is_declared ? map->capacity : session->plan->config.max_map_keys);
}

void session_report_totals(struct trace_session *session)
{
    uint64_t skipped_runs = shared_load(&session->storage.state->skipped_runs);

    session_report_lost(session);
    if (session->lost_reported)
        session_warn(session, "Total lost event count: %" PRIu64, session->lost_reported);
    for (size_t i = 0; i < session->plan->map_count; i++)
        report_drops(session, &session->plan->maps[i]);
    if (skipped_runs)
        session_warn(
            session,
            "Runs of probes that were skipped, as %d were under way on their CPU: %" PRIu64,
            SCRATCH_SLOTS, skipped_runs);
    if (session->missed_runs)
        session_warn(
            session,
            "Runs of probes that the kernel skipped, as they came inside another: %" PRIu64,
            session->missed_runs);
}
