/* JSON written straight into a buffer, for replies that are too large to build as a tree of values.
 * Commas come by themselves. `key` is NULL for an item of an array, and is never escaped. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "service/outline.h"

#include <jansson.h>

/* `bracket` is '{' or '['. */
void put_open(struct buffer *out, const char *key, char bracket);
void put_close(struct buffer *out, char bracket);
/* For a key from a profile. Its value follows with a `key` of NULL. */
void put_key(struct buffer *out, const char *text);

void put_count(struct buffer *out, const char *key, uint64_t count);
void put_integer(struct buffer *out, const char *key, int64_t number);
void put_real(struct buffer *out, const char *key, double number);
void put_seconds(struct buffer *out, const char *key, uint64_t ns);
/* Rounded to 1 or 2 decimals. */
void put_percent(struct buffer *out, const char *key, uint64_t part, uint64_t whole,
                 unsigned decimals);
void put_flag(struct buffer *out, const char *key, bool flag);
/* Made printable. NULL gives null. */
void put_text(struct buffer *out, const char *key, const char *text);
/* The same for lines of source, which keep their tabs. */
void put_lines(struct buffer *out, const char *key, const char *const *lines, size_t count);
void put_value(struct buffer *out, const char *key, const json_t *value);

/* As in the schema FrameKind. */
const char *kind_name(enum label_style style);

/* Members: "unit" and "weight". */
void put_weight(struct buffer *out, const struct tally *tally);
/* Members: "name", "object" and "kind". */
void put_identity(struct buffer *out, const struct profile *profile, struct shown_name name);

/* The distinct names that a reply refers to by number. All zeros is empty. */
struct label_table {
    VECTOR(struct shown_name) labels;
    struct map numbers;
};

void label_table_deinit(struct label_table *table);
uint32_t label_table_add(struct label_table *table, struct shown_name name);
/* The member "labels". `is_text_marked` may be NULL. */
void put_labels(struct buffer *out, const struct profile *profile, const struct label_table *table,
                const bool *is_text_marked);
