#include "server/json_text.h"

#include "server/http_limits.h"

#include <stdio.h>
#include <string.h>

static void append_quoted(struct buffer *out, const char *text, size_t length)
{
    size_t plain = 0;

    buffer_append_byte(out, '"');
    for (size_t i = 0; i < length; i++) {
        uint8_t byte = (uint8_t)text[i];

        if (byte >= ' ' && byte != '"' && byte != '\\')
            continue;
        buffer_append(out, text + plain, i - plain);
        plain = i + 1;
        if (byte == '\n' || byte == '\t')
            buffer_append_string(out, byte == '\n' ? "\\n" : "\\t");
        else
            buffer_printf(out, byte < ' ' ? "\\u%04x" : "\\%c", byte);
    }
    buffer_append(out, text + plain, length - plain);
    buffer_append_byte(out, '"');
}

static void append_integer(struct buffer *out, json_int_t number)
{
    char digits[24];
    size_t start = sizeof(digits);
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;

    do
        digits[--start] = (char)('0' + rest % 10);
    while (rest /= 10);
    if (number < 0)
        digits[--start] = '-';
    buffer_append(out, digits + start, sizeof(digits) - start);
}

static void append_real(struct buffer *out, double number)
{
    char text[32];

    snprintf(text, sizeof(text), "%.15g", number);
    if (strtod(text, NULL) != number)
        snprintf(text, sizeof(text), "%.17g", number);
    buffer_append_string(out, text);
    if (!strpbrk(text, ".e"))
        buffer_append_string(out, ".0");
}

static void append_array(struct buffer *out, const json_t *array)
{
    buffer_append_byte(out, '[');
    for (size_t i = 0; i < json_array_size(array); i++) {
        if (i > 0)
            buffer_append_byte(out, ',');
        json_text_append(out, json_array_get(array, i));
    }
    buffer_append_byte(out, ']');
}

static void append_object(struct buffer *out, json_t *object)
{
    buffer_append_byte(out, '{');
    for (void *at = json_object_iter(object); at;) {
        const char *name = json_object_iter_key(at);

        append_quoted(out, name, strlen(name));
        buffer_append_byte(out, ':');
        json_text_append(out, json_object_iter_value(at));
        at = json_object_iter_next(object, at);
        if (at)
            buffer_append_byte(out, ',');
    }
    buffer_append_byte(out, '}');
}

void json_text_append(struct buffer *out, const json_t *value)
{
    if (json_is_object(value))
        append_object(out, (json_t *)value);
    else if (json_is_array(value))
        append_array(out, value);
    else if (json_is_string(value))
        append_quoted(out, json_string_value(value), json_string_length(value));
    else if (json_is_integer(value))
        append_integer(out, json_integer_value(value));
    else if (json_is_real(value))
        append_real(out, json_real_value(value));
    else if (json_is_boolean(value))
        buffer_append_string(out, json_is_true(value) ? "true" : "false");
    else
        buffer_append_string(out, "null");
}

static bool nests_too_deeply(const char *text, size_t size)
{
    bool is_in_string = false;
    int depth = 0;

    for (size_t i = 0; i < size && depth <= JSON_DEPTH_LIMIT; i++) {
        if (text[i] == '"')
            is_in_string = !is_in_string;
        else if (is_in_string)
            i += text[i] == '\\';
        else
            depth += (text[i] == '{' || text[i] == '[') - (text[i] == '}' || text[i] == ']');
    }
    return depth > JSON_DEPTH_LIMIT;
}

struct error *json_text_parse_object(const struct buffer *text, json_t **object)
{
    size_t mark_size = text->size >= 3 && memcmp(text->data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    size_t size = text->size - mark_size;
    json_error_t problem;

    if (size == 0) {
        *object = json_object();
        return NULL;
    }

    const char *start = (const char *)text->data + mark_size;

    if (nests_too_deeply(start, size))
        return error_usage("the body nests more than %d levels deep", JSON_DEPTH_LIMIT);

    json_auto_t *value = json_loadb(start, size, JSON_DECODE_ANY, &problem);

    if (!value)
        return error_usage("the body is not JSON: %s, at line %d", problem.text, problem.line);
    if (!json_is_object(value))
        return error_usage("the body must be a JSON object");
    *object = json_incref(value);
    return NULL;
}
