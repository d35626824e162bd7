/* JSON as it crosses HTTP. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <jansson.h>

/* Compact and on one line. jansson's own writer is several times slower on a large tree, and spells
 * 0.1 with 17 digits. */
void json_text_append(struct buffer *out, const json_t *value);

/* A request's body, where nothing at all counts as an empty object. */
struct error *json_text_parse_object(const struct buffer *text, json_t **object) MUST_CHECK;
