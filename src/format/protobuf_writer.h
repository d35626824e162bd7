/* Appends fields to a protocol buffer's message. */
#pragma once

#include "base/buffer.h"

/* Leaves out 0, which is every number's default. */
void protobuf_put_number(struct buffer *message, unsigned field, uint64_t number);
void protobuf_put_fixed64(struct buffer *message, unsigned field, uint64_t number);
void protobuf_put_bytes(struct buffer *message, unsigned field, const void *data, size_t size);
/* A message or a packed list. Leaves `part` empty, for the next. */
void protobuf_put_part(struct buffer *message, unsigned field, struct buffer *part);
/* Makes it printable, since a string must be valid UTF-8. */
void protobuf_put_text(struct buffer *message, unsigned field, const char *text);
