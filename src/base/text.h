/* Text from a profiled program is arbitrary bytes. This makes it safe to show. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

/* Decodes one UTF-8 character and returns its length, or 0 if the bytes are not valid. */
size_t utf8_decode(const char *text, uint32_t *code_point);

/* Appends `text` as valid UTF-8 with nothing that a terminal or a line-based format would act on:
 * control characters, direction overrides and invalid bytes become `\xNN`. */
void text_append_printable(struct buffer *out, const char *text);
/* Whether a client that was given `text`, made printable, means it by `typed`. */
bool text_is_shown_as(const char *text, const char *typed);

/* How many bytes of `text` go on a line of `room` bytes: up to a space, or else all of a word that
 * is too long, which the caller may cut. */
size_t text_line_length(const char *text, size_t room);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* For sorting an array of strings. */
int text_compare(const void *a, const void *b);
