/* Messages as bytes, on a link and in a file: a kind, the size of the payload, and the payload. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum {
    MESSAGE_HEADER_SIZE = 5
};

struct message_header {
    uint8_t kind;
    uint32_t size;
};

void framing_append_u32(struct buffer *out, uint32_t value);
void framing_append(struct buffer *out, unsigned kind, const void *data, size_t size);
/* Refuses a size above the limit. */
struct error *framing_read_header(const uint8_t bytes[MESSAGE_HEADER_SIZE],
                                  struct message_header *header) MUST_CHECK;
