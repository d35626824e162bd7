/* Every string of an answer goes in a code span on one line, so that none can pass for markup or
 * for advice of ours. */
#include "mcp/answer.h"

static size_t longest_backtick_run(const char *text)
{
    size_t longest = 0;

    while ((text = strchr(text, '`'))) {
        size_t length = strspn(text, "`");

        longest = length > longest ? length : longest;
        text += length;
    }
    return longest;
}

static void append_fence(struct buffer *out, size_t length)
{
    while (length-- > 0)
        buffer_append_byte(out, '`');
}

static void append_code(struct buffer *out, const char *text, bool is_in_table)
{
    size_t run = longest_backtick_run(text);

    if (!*text)
        return;
    append_fence(out, run + 1);
    buffer_append_string(out, run ? " " : "");
    for (const char *at = text; *at; at++) {
        if (*at == '|' && is_in_table)
            buffer_append_byte(out, '\\');
        buffer_append_byte(out, (uint8_t)*at);
    }
    buffer_append_string(out, run ? " " : "");
    append_fence(out, run + 1);
}

static void append_value(struct buffer *out, const json_t *value, enum field_type type,
                         bool is_in_table)
{
    SCOPED_BUFFER(text);

    if (json_is_string(value)) {
        append_code(out, json_string_value(value), is_in_table);
    } else if (json_is_boolean(value)) {
        buffer_append_string(out, json_is_true(value) ? "yes" : "no");
    } else if (json_is_array(value)) {
        buffer_append_string(out, json_array_size(value) ? "" : "none");
        EACH_ITEM (item, value) {
            buffer_append_string(out, !item_index ? "" : type == FIELD_PATH ? " → " : ", ");
            append_value(out, item, FIELD_TEXT, is_in_table);
        }
    } else if (json_is_object(value)) {
        append_compact_json(&text, value);
        append_code(out, buffer_string(&text), is_in_table);
    } else if (json_is_number(value)) {
        buffer_printf(out, "%.15g", json_number_value(value));
    }
}

static void append_label(struct buffer *out, const char *name)
{
    for (; *name; name++)
        buffer_append_byte(out, *name == '_' ? ' ' : (uint8_t)*name);
}

static bool has_column(const json_t *rows, const char *name)
{
    EACH_ITEM (row, rows)
        if (json_object_get(row, name))
            return true;
    return false;
}

static void append_table(struct buffer *out, const struct field *columns, const json_t *rows)
{
    SCOPED_BUFFER(body);
    const struct field *shown[16];
    size_t count = 0;

    for (const struct field *column = columns; column->name && count < COUNT_OF(shown); column++)
        if (has_column(rows, column->name))
            shown[count++] = column;
    for (size_t i = 0; i < count; i++) {
        buffer_append_string(out, "| ");
        append_label(out, shown[i]->name);
        buffer_append_byte(out, ' ');
        buffer_append_string(&body, "|---");
    }
    buffer_printf(out, "|\n%s|\n", buffer_string(&body));
    EACH_ITEM (row, rows) {
        for (size_t i = 0; i < count; i++) {
            buffer_append_string(out, "| ");
            append_value(out, json_object_get(row, shown[i]->name), shown[i]->type, true);
            buffer_append_byte(out, ' ');
        }
        buffer_append_string(out, "|\n");
    }
}

static bool has_object(json_t *object)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        if (json_is_object(json_object_iter_value(at)))
            return true;
    return false;
}

/* An innermost object takes one line. */
static void append_members(struct buffer *out, const char *prefix, json_t *object)
{
    const char *key;
    json_t *value;

    json_object_foreach(object, key, value)
    {
        SCOPED_FREE char *name = xasprintf("%s%s%s", prefix, *prefix ? "." : "", key);

        if (has_object(value)) {
            append_members(out, name, value);
            continue;
        }
        buffer_append_string(out, "- ");
        append_code(out, name, false);
        buffer_append_string(out, ": ");
        append_value(out, value, FIELD_TEXT, false);
        buffer_append_byte(out, '\n');
    }
}

static void append_section(struct buffer *out, const struct field *field, json_t *value)
{
    buffer_append_string(out, "\n## ");
    append_label(out, field->name);
    buffer_append_string(out, "\n\n");
    if (!json_array_size(value) && !json_object_size(value)) {
        buffer_append_string(out, "None.\n");
    } else if (field->type == FIELD_ROWS) {
        append_table(out, field->columns, value);
    } else if (field->type == FIELD_OBJECT) {
        append_members(out, "", value);
    } else {
        EACH_ITEM (line, value) {
            buffer_append_string(out, "- ");
            append_value(out, line, FIELD_TEXT, false);
            buffer_append_byte(out, '\n');
        }
    }
}

static bool is_section(const struct field *field)
{
    return field->type == FIELD_LINES || field->type == FIELD_ROWS || field->type == FIELD_OBJECT;
}

void answer_append_markdown(struct buffer *out, const struct tool *tool, json_t *answer)
{
    const struct field *field;

    buffer_printf(out, "# %s\n\n", tool->title);
    for (size_t i = 0; (field = tool_field_at(tool, i)); i++) {
        if (is_section(field) || !json_object_get(answer, field->name))
            continue;
        buffer_append_string(out, "- ");
        append_label(out, field->name);
        buffer_append_string(out, ": ");
        append_value(out, json_object_get(answer, field->name), field->type, false);
        buffer_append_byte(out, '\n');
    }
    for (size_t i = 0; (field = tool_field_at(tool, i)); i++)
        if (is_section(field) && json_object_get(answer, field->name))
            append_section(out, field, json_object_get(answer, field->name));
    EACH_ITEM (note, json_object_get(answer, "notes"))
        buffer_printf(out, "\n%s\n", json_string_value(note));
}
