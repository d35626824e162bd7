/* Reading JSON that may lack anything, and writing it for a reader who pays by the byte. */
#pragma once

#include "base/buffer.h"
#include "format/json_values.h"

#include <math.h>
#include <string.h>

/* Empty when it is not there. */
static inline const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}

static inline bool has_text_at(const json_t *object, const char *key, const char *text)
{
    return strcmp(text_at(object, key), text) == 0;
}

static inline double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static inline bool flag_at(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

/* To two decimals. */
static inline json_t *rounded_value(double number)
{
    return json_real(round(number * 100) / 100);
}

static inline json_t *percent_value(double part, double whole)
{
    return rounded_value(whole > 0 ? 100 * part / whole : 0);
}

#define EACH_ITEM(item, array)                                                   \
    for (size_t item##_index = 0, item##_once = 1; item##_once; item##_once = 0) \
        for (json_t * item; (item = json_array_get(array, item##_index)); item##_index++)

/* These leave out what is missing, null or an empty string. `keys` has spaces between them. */
void copy_member_as(json_t *to, const char *new_key, const json_t *from, const char *key);
void copy_members(json_t *to, const json_t *from, const char *keys);

/* Sorts objects by the number that each has at `key`, and keeps the order of equals. */
void sort_rows_by(json_t *rows, const char *key, bool descends);
/* Adds the scalars of `value` to the object `flat`, with keys such as "cpu.overall_pct". */
void flatten_into(json_t *flat, const char *prefix, json_t *value);

/* At most `count` items: the first few, a string that counts those left out, and the last. */
json_t *elided_copy(const json_t *items, size_t count);

json_t *replaced_text(const char *text, const char *old, const char *new);

void append_compact_json(struct buffer *out, const json_t *value);

/* Makes text printable. Beyond `limit` bytes, a mark that stands for the whole replaces its middle.
 */
void append_shortened(struct buffer *out, const char *text, size_t limit);
bool is_shortened(const char *text);
/* Whether `shown` is `text`, shortened or not. */
bool stands_for(const char *shown, const char *text);
