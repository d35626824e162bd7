#include "mcp/answer.h"

#include "base/text.h"

enum {
    /* Names and figures take more tokens than prose, at about 4 bytes each, does. */
    BYTES_PER_TOKEN = 3,
    /* What share of an answer one name may take. */
    NAMES_PER_ANSWER = 25,
    NAMES_PER_SENTENCE = 4,
    SHORTEST_NAME = 48,
    /* A list within a row has one item for every so many bytes that a name may have. */
    NAME_BYTES_PER_ITEM = 6,
};

const struct field *tool_field_at(const struct tool *tool, size_t index)
{
    for (size_t i = 0; i < COUNT_OF(tool->fields); i++)
        for (const struct field *field = tool->fields[i]; field && field->name; field++)
            if (index-- == 0)
                return field;
    return NULL;
}

json_t *prefixed_text(const struct toolbox *toolbox, const char *text)
{
    return replaced_text(text, "hotline_", toolbox->prefix);
}

/* Unlike a name, a warning is no use without its middle. */
static bool is_prose(const char *key)
{
    return strcmp(key, "message") == 0 || strcmp(key, "fix") == 0 || strcmp(key, "hint") == 0 ||
           strcmp(key, "notices") == 0;
}

/* `depth` is 0 for an answer, and 1 for its fields. */
static json_t *shortened_copy(json_t *value, size_t limit, int depth)
{
    SCOPED_BUFFER(text);
    json_t *copy, *member;
    const char *key;

    if (json_is_string(value)) {
        append_shortened(&text, json_string_value(value), limit);
        return json_string(buffer_string(&text));
    }
    if (json_is_array(value)) {
        json_auto_t *items = elided_copy(value, depth > 1 ? limit / NAME_BYTES_PER_ITEM : SIZE_MAX);

        copy = json_array();
        EACH_ITEM (item, items)
            json_array_append_new(copy, shortened_copy(item, limit, depth + 1));
        return copy;
    }
    if (!json_is_object(value))
        return json_incref(value);
    copy = json_object();
    json_object_foreach(value, key, member)
    {
        text.size = 0;
        append_shortened(&text, key, limit);
        set_member(
            copy, buffer_string(&text),
            shortened_copy(member, is_prose(key) ? limit * NAMES_PER_SENTENCE : limit, depth + 1));
    }
    return copy;
}

static size_t size_of(const json_t *value)
{
    return json_dumpb(value, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
}

static bool can_shrink(const json_t *value, size_t least_rows)
{
    return json_array_size(value) > least_rows || json_object_size(value) > 0;
}

/* Leaves out a part of `value`: a larger one when `excess`, a share, is large. */
static void shrink(json_t *value, double excess)
{
    const char *key, *largest = NULL;
    size_t largest_size = 0;
    json_t *member;

    if (json_is_array(value)) {
        for (size_t n = 1 + (size_t)(excess * (double)json_array_size(value) / 4); n > 0; n--)
            json_array_remove(value, json_array_size(value) - 1);
        return;
    }
    json_object_foreach(value, key, member)
    {
        if (size_of(member) >= largest_size) {
            largest = key;
            largest_size = size_of(member);
        }
    }
    if (can_shrink(json_object_get(value, largest), 0))
        shrink(json_object_get(value, largest), excess);
    else
        json_object_del(value, largest);
}

static const char *largest_field(const struct tool *tool, const json_t *answer, size_t least_rows)
{
    const struct field *field;
    const char *largest = NULL;
    size_t largest_size = 0;

    for (size_t i = 0; (field = tool_field_at(tool, i)); i++) {
        const json_t *value = json_object_get(answer, field->name);

        if (can_shrink(value, least_rows) && size_of(value) > largest_size) {
            largest = field->name;
            largest_size = size_of(value);
        }
    }
    return largest;
}

static void note_next_page(const struct call *call, json_t *answer)
{
    json_t *page = json_object_get(answer, "page");
    json_int_t shown = (json_int_t)json_array_size(json_object_get(answer, call->paged_field));
    json_int_t next = member_integer(page, "offset") + shown;
    json_int_t total = member_integer(page, "total");

    json_object_update_new(page, json_pack("{sI sb sI}", "shown", shown, "has_more", next < total,
                                           "next_offset", next));
    if (next < total)
        json_array_append_new(
            json_object_get(answer, "notes"),
            json_sprintf("Showing %lld of %lld. For more, repeat this call with offset=%lld.",
                         shown, total, next));
}

/* What the rows that are left add up to, lest a flat profile pass for its first few. */
static void note_coverage(const struct call *call, json_t *answer)
{
    double sum = 0;

    EACH_ITEM (row, json_object_get(answer, call->paged_field))
        sum += number_at(row, "self_percent");
    set_member(answer, "coverage_percent", rounded_value(fmin(sum, 100)));
}

/* `cut` names the fields that have lost something. */
static void write_notes(const struct call *call, json_t *answer, json_t *cut)
{
    json_t *notes = add_member(answer, "notes", json_array());
    const char *name;
    json_t *unused;

    EACH_ITEM (note, json_object_get(call->answer, "notes"))
        json_array_append_new(notes, prefixed_text(call->toolbox, json_string_value(note)));
    if (call->paged_field)
        note_next_page(call, answer);
    if (call->paged_field && json_object_get(answer, "coverage_percent"))
        note_coverage(call, answer);
    json_object_foreach(cut, name, unused)
        json_array_append_new(notes, json_sprintf("Some of the %s were left out to fit: raise "
                                                  "max_tokens, or ask for less.",
                                                  name));
}

static bool fit(const struct tool *tool, const struct call *call, json_t *answer, size_t room,
                size_t least_rows)
{
    json_auto_t *cut = json_object();

    for (;;) {
        SCOPED_BUFFER(markdown);

        write_notes(call, answer, cut);
        answer_append_markdown(&markdown, tool, answer);

        double size = fmax((double)markdown.size, (double)size_of(answer));
        const char *name = largest_field(tool, answer, least_rows);

        if (size <= (double)room || !name)
            return size <= (double)room;
        shrink(json_object_get(answer, name), 1 - (double)room / size);
        set_member(cut, name, json_true());
    }
}

static void put_rows_in_place(const struct tool *tool, json_t *answer)
{
    const struct field *field;

    for (size_t i = 0; (field = tool_field_at(tool, i)); i++) {
        json_t *rows = json_object_get(answer, field->name);

        if (field->type != FIELD_ROWS)
            continue;
        sort_rows_by(rows, ROW_PLACE, false);
        EACH_ITEM (row, rows)
            json_object_del(row, ROW_PLACE);
    }
}

/* Only what the schema promises. */
static json_t *declared_part(const struct tool *tool, json_t *found)
{
    json_t *part = json_object();
    const struct field *field;

    for (size_t i = 0; (field = tool_field_at(tool, i)); i++)
        copy_members(part, found, field->name);
    copy_members(part, found, "page");
    return part;
}

json_t *answer_fitted(const struct tool *tool, const struct call *call)
{
    size_t room = (size_t)member_integer(call->arguments, "max_tokens") * BYTES_PER_TOKEN;
    json_auto_t *found = declared_part(tool, call->answer);
    json_t *answer = NULL;
    bool fits = false;

    /* Names get shorter before a list loses its first row, so that paging gets on. */
    for (size_t limit = room / NAMES_PER_ANSWER; !fits && limit >= SHORTEST_NAME; limit /= 2) {
        json_decref(answer);
        answer = shortened_copy(found, limit, 0);
        fits = fit(tool, call, answer, room, 1);
    }
    if (!fits)
        fit(tool, call, answer, room, 0);
    put_rows_in_place(tool, answer);
    return answer;
}
