/* Text as character data of XML or HTML. It is not fit for an attribute. */
#pragma once

#include "base/buffer.h"

/* At most `room` characters of the `size` bytes of `text`, which must be printable already. */
void markup_append_printable(struct buffer *out, const char *text, size_t size, size_t room);
/* The same for any bytes. */
void markup_append_short(struct buffer *out, const char *text, size_t room);
void markup_append(struct buffer *out, const char *text);
