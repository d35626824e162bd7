/* A message is "[FILE:LINE:FIRST-LAST: ]LEVEL: TEXT". More lines of text may follow; then, if it
 * has a place, the line of the script and one that marks the place; then perhaps "HINT: TEXT". */
#include "hub/trace_diagnostics.h"

#include "base/text.h"
#include "base/vector.h"
#include "format/json_values.h"
#include "hub/trace_records.h"

enum {
    DIAGNOSTIC_LIMIT = 100
};

struct heading {
    const char *severity;
    const char *text;
    unsigned long line, first, last; /* 0 outside the script */
};

static void read_place(const char *line, struct heading *heading)
{
    static const char prefix[] = DIAGNOSED_SCRIPT ":";
    char *end;

    if (!text_starts_with(line, prefix))
        return;
    heading->line = strtoul(line + strlen(prefix), &end, 10);
    heading->first = *end == ':' ? strtoul(end + 1, &end, 10) : 1;
    heading->last = *end == '-' ? strtoul(end + 1, &end, 10) : 1;
}

static bool read_heading(const char *line, struct heading *heading)
{
    const char *after_place = strstr(line, ": ");
    const char *starts[] = {line, after_place ? after_place + strlen(": ") : line};

    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        bool is_error = text_starts_with(starts[i], "ERROR: ");

        if (is_error || text_starts_with(starts[i], "WARNING: ")) {
            *heading = (struct heading){.severity = is_error ? "error" : "warning",
                                        .text = strchr(starts[i], ' ') + 1};
            read_place(line, heading);
            return true;
        }
    }
    return false;
}

static bool is_mark(const char *line)
{
    line += strspn(line, " ");
    return *line == '^' && !line[1 + strspn(line + 1, "~")];
}

/* The tracer counts bytes. */
static int column_of(const char *script, unsigned long line, unsigned long byte_column)
{
    int column = line != 0;

    for (; line > 1 && strchr(script, '\n'); line--)
        script = strchr(script, '\n') + 1;
    for (; byte_column > 1 && *script && *script != '\n'; byte_column--)
        column += (*script++ & 0xc0) != 0x80;
    return column;
}

static json_t *text_of(const char *text)
{
    return trace_text_value(text, strlen(text));
}

static void add_diagnostic(json_t *list, const char *script, const struct heading *heading)
{
    json_int_t line = heading->line <= INT32_MAX ? (json_int_t)heading->line : 0;

    json_array_append_new(
        list, json_pack("{ss so sn sI si sI si}", "severity", heading->severity, "message",
                        text_of(heading->text), "hint", "line", line, "column",
                        column_of(script, heading->line, heading->first), "end_line", line,
                        "end_column", column_of(script, heading->line, heading->last)));
}

static json_t *last_of(const json_t *list)
{
    return json_array_get(list, json_array_size(list) - 1);
}

static void extend(json_t *diagnostic, const char *key, const char *line)
{
    const char *before = json_string_value(json_object_get(diagnostic, key));
    SCOPED_FREE char *text = xasprintf("%s%s%s", before ? before : "", before ? "\n" : "", line);

    set_member(diagnostic, key, text_of(text));
}

static void add_messages(json_t *list, const char *script, const char *messages)
{
    SCOPED_FREE char *copy = xstrdup(messages);
    SCOPED_VECTOR(const char *) lines = {0};
    const char *key = NULL; /* that further lines belong to */
    struct heading heading;

    for (char *rest = copy; rest && *rest;)
        VECTOR_PUSH(&lines, strsep(&rest, "\n"));
    for (size_t i = 0; i < lines.count && json_array_size(list) < DIAGNOSTIC_LIMIT; i++) {
        const char *line = lines.items[i];

        if (i + 1 < lines.count && is_mark(lines.items[i + 1])) {
            i++;
        } else if (read_heading(line, &heading)) {
            key = strcmp(heading.text, "expanded from") == 0 ? NULL : "message";
            if (key)
                add_diagnostic(list, script, &heading);
        } else if (text_starts_with(line, "HINT: ")) {
            extend(last_of(list), key = "hint", line + strlen("HINT: "));
        } else if (key) {
            extend(last_of(list), key, line);
        }
    }
}

json_t *trace_diagnose(const char *script, const char *messages, const struct error *error)
{
    json_t *list = json_array();

    add_messages(list, script, messages);
    if (!error)
        return list;

    json_auto_t *errors = json_array();
    struct heading heading;
    SCOPED_FREE char *text =
        xasprintf("%s%s", read_heading(error->message, &heading) ? "" : "ERROR: ", error->message);

    add_messages(errors, script, text);
    if (error->hint)
        extend(last_of(errors), "hint", error->hint);
    json_array_extend(list, errors);
    return list;
}
