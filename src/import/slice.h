/* Pieces of a line of text, which are not terminated. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>
#include <string.h>

struct slice {
    const char *text;
    size_t size;
};

static inline bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline struct slice slice_of(const char *text)
{
    return (struct slice){text, strlen(text)};
}

static inline const char *slice_end(struct slice slice)
{
    return slice.text + slice.size;
}

static inline struct slice slice_between(const char *start, const char *end)
{
    return (struct slice){start, (size_t)(end - start)};
}

static inline struct slice slice_trim_end(struct slice slice)
{
    while (slice.size && is_blank(slice.text[slice.size - 1]))
        slice.size--;
    return slice;
}

static inline struct slice slice_trim(struct slice slice)
{
    while (slice.size && is_blank(*slice.text))
        slice = (struct slice){slice.text + 1, slice.size - 1};
    return slice_trim_end(slice);
}

static inline bool slice_starts_with(struct slice slice, const char *prefix)
{
    return slice.size >= strlen(prefix) && memcmp(slice.text, prefix, strlen(prefix)) == 0;
}

static inline bool slice_ends_with(struct slice slice, const char *suffix)
{
    return slice.size >= strlen(suffix) &&
           memcmp(slice_end(slice) - strlen(suffix), suffix, strlen(suffix)) == 0;
}

static inline bool slice_is(struct slice slice, const char *text)
{
    return slice.size == strlen(text) && slice_starts_with(slice, text);
}

static inline const char *slice_find(struct slice slice, const char *text)
{
    return memmem(slice.text, slice.size, text, strlen(text));
}

/* These two return whether it was there. */
static inline bool slice_cut_prefix(struct slice *slice, const char *prefix)
{
    if (!slice_starts_with(*slice, prefix))
        return false;
    *slice = slice_between(slice->text + strlen(prefix), slice_end(*slice));
    return true;
}

static inline bool slice_cut_suffix(struct slice *slice, const char *suffix)
{
    if (!slice_ends_with(*slice, suffix))
        return false;
    slice->size -= strlen(suffix);
    return true;
}

/* Takes the first word and the blanks before it. It is empty when there is none. */
static inline struct slice slice_take_word(struct slice *slice)
{
    const char *end = slice_end(*slice);
    const char *start = slice->text;

    while (start < end && is_blank(*start))
        start++;

    const char *at = start;

    while (at < end && !is_blank(*at))
        at++;
    *slice = slice_between(at, end);
    return slice_between(start, at);
}

static inline struct slice slice_take_last_word(struct slice *slice)
{
    *slice = slice_trim_end(*slice);

    const char *end = slice_end(*slice);

    while (slice->size && !is_blank(slice->text[slice->size - 1]))
        slice->size--;
    return slice_between(slice_end(*slice), end);
}

/* Takes what comes before the separator, and the separator; or else all. */
static inline struct slice slice_take_until(struct slice *slice, char separator)
{
    const char *found = memchr(slice->text, separator, slice->size);
    struct slice taken = found ? slice_between(slice->text, found) : *slice;

    *slice = slice_between(found ? found + 1 : slice_end(*slice), slice_end(*slice));
    return taken;
}

/* These fail unless all of the slice is a number that fits. */
bool slice_to_decimal(struct slice slice, uint64_t *value);
bool slice_to_hex(struct slice slice, uint64_t *value);
/* As "12", "1.5" or "2e3", in billionths. Finer digits are dropped. */
bool slice_to_billionths(struct slice slice, unsigned __int128 *value);

/* A terminated copy, which replaces the content of `buffer`. */
const char *slice_string(struct slice slice, struct buffer *buffer);
