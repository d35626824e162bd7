#include "mcp/trace_digest.h"

enum {
    KEPT_LINE_LIMIT = 2000,
    KEPT_ROW_LIMIT = 1000, /* of one map */
    LINE_SIZE_LIMIT = 4096,
    STACK_FRAMES_SHOWN = 16,
};

const struct field trace_digest_fields[] = {
    {.name = "printed_lines", FIELD_COUNT},
    {.name = "map_keys", FIELD_OBJECT},
    {"maps", FIELD_ROWS,
     FIELDS({.name = "map", FIELD_TEXT}, {.name = "key", FIELD_TEXT}, {.name = "stack", FIELD_PATH},
            {.name = "value", FIELD_TEXT}, {.name = "buckets", FIELD_WORDS})},
    {.name = "output", FIELD_LINES},
    {0},
};

void trace_digest_deinit(struct trace_digest *digest)
{
    json_decref(digest->maps);
    json_decref(digest->lines);
    json_decref(digest->notices);
    buffer_deinit(&digest->line);
}

static void append_plain(struct buffer *out, const json_t *value)
{
    if (json_is_string(value))
        buffer_append_string(out, json_string_value(value));
    else
        append_compact_json(out, value);
}

static void end_line(struct trace_digest *digest)
{
    if (!digest->line.size)
        return;
    if (!digest->lines)
        digest->lines = json_array();
    if (digest->line_count++ < KEPT_LINE_LIMIT)
        json_array_append_new(digest->lines, text_value(buffer_string(&digest->line)));
    digest->line.size = 0;
}

static void add_printed(struct trace_digest *digest, const char *text)
{
    for (; *text; text++)
        if (*text == '\n')
            end_line(digest);
        else if (digest->line.size < LINE_SIZE_LIMIT)
            buffer_append_byte(&digest->line, *text == '\t' ? ' ' : (uint8_t)*text);
}

static void add_maps(struct trace_digest *digest, const json_t *record)
{
    json_t *data = json_object_get(record, "data");
    const char *name;
    json_t *content;

    if (!digest->maps)
        digest->maps = json_object();
    json_object_foreach(data, name, content)
    {
        digest->replaced += json_object_get(digest->maps, name) != NULL;
        set_member(digest->maps, name,
                   json_pack("{ss sO}", "type", text_at(record, "type"), "content", content));
    }
}

/* Kept apart, so that no amount of output crowds one out. */
static void add_notice(struct trace_digest *digest, const char *text)
{
    SCOPED_FREE char *lines = xstrdup(text);

    if (!digest->notices)
        digest->notices = json_array();
    for (char *rest = lines, *line; (line = strtok_r(rest, "\n", &rest));)
        if (json_array_size(digest->notices) < KEPT_LINE_LIMIT)
            json_array_append_new(digest->notices, text_value(line));
}

static bool is_of_maps(const json_t *record)
{
    const char *first = json_object_iter_key(json_object_iter(json_object_get(record, "data")));

    return first && *first == '@';
}

void trace_digest_add(struct trace_digest *digest, const json_t *record)
{
    const json_t *data = json_object_get(record, "data");
    SCOPED_BUFFER(text);

    if (has_text_at(record, "type", "attached_probes"))
        return;
    if (has_text_at(record, "type", "lost_events")) {
        digest->lost += member_integer(data, "events");
        return;
    }
    if (has_text_at(record, "type", "message")) {
        add_notice(digest, text_at(record, "data"));
        return;
    }
    if (is_of_maps(record)) {
        add_maps(digest, record);
        return;
    }
    append_plain(&text, data ? data : record);
    add_printed(digest, buffer_string(&text));
    if (!has_text_at(record, "type", "printf") && !has_text_at(record, "type", "time"))
        end_line(digest);
}

static bool is_histogram(const json_t *value)
{
    return json_object_get(json_array_get(value, 0), "count") != NULL;
}

static json_t *bucket_text(const json_t *bucket)
{
    SCOPED_BUFFER(text);

    if (json_object_get(bucket, "min"))
        append_plain(&text, json_object_get(bucket, "min"));
    buffer_append_string(&text, "..");
    if (json_object_get(bucket, "max"))
        append_plain(&text, json_object_get(bucket, "max"));
    return json_sprintf("%s: %lld", buffer_string(&text), member_integer(bucket, "count"));
}

static void set_value(json_t *row, const json_t *value)
{
    SCOPED_BUFFER(text);
    json_int_t count = 0;

    if (is_histogram(value)) {
        json_t *buckets = add_member(row, "buckets", json_array());

        EACH_ITEM (bucket, value) {
            count += member_integer(bucket, "count");
            if (member_integer(bucket, "count"))
                json_array_append_new(buckets, bucket_text(bucket));
        }
        buffer_printf(&text, "%lld", count);
    } else {
        append_plain(&text, value);
    }

    double rank =
        json_is_object(value) ? number_at(value, "total") : strtod(buffer_string(&text), NULL);

    set_member(row, "value", json_string(buffer_string(&text)));
    set_member(row, ROW_PLACE, json_real(isfinite(rank) ? rank : 0));
}

/* A stack in a key has a line for each frame, innermost first. */
static void set_key(json_t *row, const char *key)
{
    SCOPED_FREE char *lines = xstrdup(key);

    if (!strchr(key, '\n')) {
        set_member(row, "key", json_string(key));
        return;
    }

    json_auto_t *stack = json_array();

    for (char *rest = lines, *line; (line = strtok_r(rest, "\n", &rest));)
        if (line[strspn(line, " \t,")])
            json_array_insert_new(stack, 0, json_string(line + strspn(line, " \t,")));
    set_member(row, "stack", elided_copy(stack, STACK_FRAMES_SHOWN));
}

static json_t *map_row(const char *name, const char *key, const json_t *value)
{
    json_t *row = json_pack("{ss}", "map", name);

    if (key)
        set_key(row, key);
    set_value(row, value);
    return row;
}

/* Largest first. */
static json_t *rows_of_map(const char *name, const json_t *map)
{
    json_t *content = json_object_get(map, "content");
    bool is_lone_stats =
        has_text_at(map, "type", "stats") && json_is_number(json_object_get(content, "average"));
    json_t *rows = json_array();
    const char *key;
    json_t *value;

    if (!json_is_object(content) || is_lone_stats) {
        json_array_append_new(rows, map_row(name, NULL, content));
        return rows;
    }
    json_object_foreach(content, key, value) json_array_append_new(rows, map_row(name, key, value));
    sort_rows_by(rows, ROW_PLACE, true);
    return rows;
}

/* Each map's first row, then each one's second, so that a long map crowds out no other. */
static void answer_maps(const struct trace_digest *digest, struct call *call)
{
    json_t *sizes = add_member(call->answer, "map_keys", json_object());
    json_t *shown = add_member(call->answer, "maps", json_array());
    json_auto_t *all = json_array();
    const char *name;
    json_t *map;

    json_object_foreach(digest->maps, name, map)
    {
        json_t *rows = rows_of_map(name, map);

        set_member(sizes, name, count_value(json_array_size(rows)));
        json_array_append_new(all, rows);
    }
    for (size_t rank = 0; rank < KEPT_ROW_LIMIT; rank++) {
        EACH_ITEM (rows, all) {
            json_t *row = json_array_get(rows, rank);

            if (json_array_append(shown, row) == 0)
                set_member(row, ROW_PLACE, count_value(rows_index * KEPT_ROW_LIMIT + rank));
        }
    }
}

json_t *trace_digest_map(const struct trace_digest *digest, const char *name)
{
    return json_object_get(json_object_get(digest->maps, name), "content");
}

void trace_digest_report_flaws(const struct trace_digest *digest, struct call *call)
{
    set_member(call->answer, "lost_events", json_integer(digest->lost));
    if (json_array_size(digest->notices))
        json_object_set(call->answer, "notices", digest->notices);
}

void trace_digest_answer(struct trace_digest *digest, struct call *call)
{
    end_line(digest);
    set_member(call->answer, "printed_lines", json_integer(digest->line_count));
    if (digest->lines)
        json_object_set(call->answer, "output", digest->lines);
    if (digest->maps)
        answer_maps(digest, call);
    if (digest->replaced)
        call_note(call,
                  "A map is shown as it was last printed; %lld earlier printings are left out.",
                  digest->replaced);
    if (digest->lost)
        call_note(call, "Events were lost, so the output is incomplete: count in a map, and print "
                        "less.");
    if (!digest->lines && !digest->maps)
        call_note(call, "It printed nothing: no probe fired, or no event passed its condition.");
}
