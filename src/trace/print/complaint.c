#include "trace/print/complaint.h"

#include "trace/print/words.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static void append_heading(struct buffer *out, struct span span, const char *severity)
{
    if (span.source) {
        span_append_position(out, span);
        buffer_append_string(out, ": ");
    }
    buffer_printf(out, "%s: ", severity);
}

static void append_expansions(struct buffer *out, struct span span, const char *severity)
{
    for (const struct span *call = span.expanded_from; call; call = call->expanded_from) {
        append_heading(out, *call, severity);
        buffer_append_string(out, "expanded from\n");
        span_append_excerpt(out, *call, '~');
    }
}

static void append_warning(struct buffer *out, struct span span, const char *message)
{
    append_heading(out, span, "WARNING");
    buffer_printf(out, "%s\n", message);
    if (span.source)
        span_append_excerpt(out, span, '~');
    append_expansions(out, span, "WARNING");
}

static void open_json(struct buffer *out, const char *type, const char *message, size_t size)
{
    buffer_printf(out, "{\"type\": \"%s\", \"msg\": ", type);
    append_json_string(out, message, size);
}

static void close_json(struct buffer *out, struct span span)
{
    const char *name = span.source ? span.source->name : "";
    size_t line = 1;
    size_t column = 1;

    for (size_t i = 0; span.source && i < span.start && i < span.source->size; i++) {
        line += span.source->text[i] == '\n';
        column = span.source->text[i] == '\n' ? 1 : column + 1;
    }
    buffer_append_string(out, ", \"filename\": ");
    append_json_string(out, name, strlen(name));
    buffer_printf(out, ", \"line\": %zu, \"col\": %zu}\n", line, column);
}

void append_complaint(struct buffer *out, const struct action *action, struct buffer *message,
                      bool is_json)
{
    bool is_error = action->kind == ACTION_ERRORF;
    const char *severity = is_error ? "ERROR" : "WARNING";

    if (is_json) {
        open_json(out, is_error ? "errorf" : "warnf", buffer_string(message), message->size);
        close_json(out, action->span);
        return;
    }
    append_heading(out, action->span, severity);
    buffer_append(out, message->data, message->size);
    if (out->data[out->size - 1] != '\n')
        buffer_append_byte(out, '\n');
    append_expansions(out, action->span, severity);
}

void append_runtime_error(struct buffer *out, const struct action *action, bool is_json)
{
    if (is_json) {
        open_json(out, "runtime_error", action->text, strlen(action->text));
        close_json(out, action->span);
    } else {
        append_warning(out, action->span, action->text);
    }
}

static const char *describe_result(int64_t result)
{
    return strerror(result <= 0 && result >= -INT32_MAX ? (int)-result : -1);
}

static const char *explain_failure(const char *helper, int64_t result)
{
    if (strcmp(helper, "map_update_elem") == 0 && result == -E2BIG)
        return "Map full; can't update element. Try increasing max_map_keys config or manually "
               "setting the max entries in a map declaration e.g. `let @a = hash(5000)`";
    if (strcmp(helper, "map_delete_elem") == 0 && result == -ENOENT)
        return "Can't delete map element because it does not exist.";
    if (strcmp(helper, "map_lookup_elem") == 0)
        return "Can't lookup map element because it does not exist.";
    return describe_result(result);
}

void append_helper_error(struct buffer *out, const struct action *action, int64_t result,
                         bool is_json)
{
    if (is_json) {
        const char *cause = describe_result(result);

        open_json(out, "helper_error", cause, strlen(cause));
        buffer_append_string(out, ", \"helper\": ");
        append_json_string(out, action->text, strlen(action->text));
        buffer_printf(out, ", \"retcode\": %" PRId64, result);
        close_json(out, action->span);
        return;
    }

    SCOPED_FREE char *message =
        xasprintf("%s\nAdditional Info - helper: %s, retcode: %" PRId64,
                  explain_failure(action->text, result), action->text, result);

    append_warning(out, action->span, message);
}
