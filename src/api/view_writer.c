#include "api/view_writer.h"

#include "base/clock.h"
#include "format/export.h"
#include "format/wording.h"

#include <math.h>

static const char *const kind_names[LABEL_STYLE_COUNT] = {
    [LABEL_THREAD] = "thread",     [LABEL_NATIVE] = "native", [LABEL_UNNAMED] = "unnamed",
    [LABEL_INLINED] = "inlined",   [LABEL_KERNEL] = "kernel", [LABEL_GENERATED] = "generated",
    [LABEL_CUT] = "cut",           [LABEL_SLEEP] = "sleep",   [LABEL_IO_WAIT] = "io",
    [LABEL_CPU_WAIT] = "runnable",
};

const char *kind_name(enum label_style style)
{
    return kind_names[style];
}

static void begin_value(struct buffer *out, const char *key)
{
    uint8_t last = out->size ? out->data[out->size - 1] : '[';
    size_t length = key ? strlen(key) : 0;
    uint8_t *at = buffer_reserve(out, length + strlen(",\"\":"));

    if (last != '[' && last != '{' && last != ':')
        *at++ = ',';
    if (key) {
        *at++ = '"';
        at = mempcpy(at, key, length);
        *at++ = '"';
        *at++ = ':';
    }
    out->size = (size_t)(at - out->data);
}

void put_open(struct buffer *out, const char *key, char bracket)
{
    begin_value(out, key);
    buffer_append_byte(out, (uint8_t)bracket);
}

void put_close(struct buffer *out, char bracket)
{
    buffer_append_byte(out, (uint8_t)bracket);
}

void put_key(struct buffer *out, const char *text)
{
    put_text(out, NULL, text);
    buffer_append_byte(out, ':');
}

void put_count(struct buffer *out, const char *key, uint64_t count)
{
    begin_value(out, key);
    append_number(out, count);
}

void put_integer(struct buffer *out, const char *key, int64_t number)
{
    begin_value(out, key);
    if (number < 0)
        buffer_append_byte(out, '-');
    append_number(out, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void put_real(struct buffer *out, const char *key, double number)
{
    begin_value(out, key);
    buffer_printf(out, "%.17g", isfinite(number) ? number : 0);
}

void put_seconds(struct buffer *out, const char *key, uint64_t ns)
{
    begin_value(out, key);
    append_decimal(out, ns, 9);
}

void put_percent(struct buffer *out, const char *key, uint64_t part, uint64_t whole,
                 unsigned decimals)
{
    double scale = decimals == 1 ? 1e3 : 1e4;

    begin_value(out, key);
    append_decimal(out, whole ? (uint64_t)rint(scale * (double)part / (double)whole) : 0, decimals);
}

void put_flag(struct buffer *out, const char *key, bool flag)
{
    begin_value(out, key);
    buffer_append_string(out, flag ? "true" : "false");
}

void put_text(struct buffer *out, const char *key, const char *text)
{
    begin_value(out, key);
    if (text)
        append_json_text(out, text);
    else
        buffer_append_string(out, "null");
}

void put_lines(struct buffer *out, const char *key, const char *const *lines, size_t count)
{
    SCOPED_BUFFER(quoted);

    put_open(out, key, '"');
    for (size_t i = 0; i < count; i++) {
        SCOPED_FREE char *line = xstrdup(lines[i]);

        for (char *rest = line; rest; quoted.size = 0) {
            append_json_text(&quoted, strsep(&rest, "\t"));
            buffer_append(out, quoted.data + 1, quoted.size - 2);
            buffer_append_string(out, rest ? "\\t" : i + 1 < count ? "\\n" : "");
        }
    }
    put_close(out, '"');
}

void put_value(struct buffer *out, const char *key, const json_t *value)
{
    SCOPED_FREE char *text =
        json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));

    begin_value(out, key);
    buffer_append_string(out, text ? text : "null");
}

void put_weight(struct buffer *out, const struct tally *tally)
{
    put_text(out, "unit", tally_unit(tally));
    put_count(out, "weight", tally_weight(tally));
}

static const char *text_of(const struct profile *profile, struct shown_name name)
{
    return name.text ? profile_text(profile, name.text) : "[unknown]";
}

static const char *object_of(const struct profile *profile, struct shown_name name)
{
    return name.function ? object_path(profile, profile->functions.items[name.function].object)
                         : "";
}

void put_identity(struct buffer *out, const struct profile *profile, struct shown_name name)
{
    put_text(out, "name", text_of(profile, name));
    put_text(out, "object", object_of(profile, name));
    put_text(out, "kind", kind_names[name.style]);
}

void label_table_deinit(struct label_table *table)
{
    VECTOR_FREE(&table->labels);
    map_deinit(&table->numbers);
}

uint32_t label_table_add(struct label_table *table, struct shown_name name)
{
    uint64_t key = (uint64_t)(name.function ? name.function : name.text) << 8 | name.style;
    struct map_entry *known = map_insert(&table->numbers, key);

    if (!known->number) {
        VECTOR_PUSH(&table->labels, name);
        known->number = table->labels.count;
    }
    return (uint32_t)known->number - 1;
}

void put_labels(struct buffer *out, const struct profile *profile, const struct label_table *table,
                const bool *is_text_marked)
{
    put_open(out, "labels", '{');
    put_open(out, "name", '[');
    VECTOR_EACH (label, &table->labels)
        put_text(out, NULL, text_of(profile, *label));
    put_close(out, ']');
    put_open(out, "object", '[');
    VECTOR_EACH (label, &table->labels)
        put_text(out, NULL, object_of(profile, *label));
    put_close(out, ']');
    put_open(out, "kind", '[');
    VECTOR_EACH (label, &table->labels)
        put_text(out, NULL, kind_names[label->style]);
    put_close(out, ']');
    if (is_text_marked) {
        put_open(out, "matches", '[');
        VECTOR_EACH (label, &table->labels)
            put_flag(out, NULL, is_text_marked[label->text]);
        put_close(out, ']');
    }
    put_close(out, '}');
}
