/* What the JSON of a report, a difference and an annotation share. */
#pragma once

#include "profile/tally.h"

#include <jansson.h>
#include <stdio.h>

/* Made printable, since JSON holds only valid UTF-8 and names are arbitrary bytes. */
json_t *text_value(const char *text);
json_t *string_value(const struct profile *profile, uint32_t string);
json_t *count_value(uint64_t count);
/* An object with "event", "unit", "samples", "weight" and "lost". */
json_t *selection_value(const struct tally *tally);

/* These take `value`. The second lends it back, to be filled. */
void set_member(json_t *object, const char *key, json_t *value);
json_t *add_member(json_t *object, const char *key, json_t *value);

/* A `caveat_sink`, whose context is an array. */
void add_sentence(void *array, const char *sentence);

void write_value(const json_t *value, FILE *out);

/* 0 when it is not there. */
static inline json_int_t member_integer(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}
