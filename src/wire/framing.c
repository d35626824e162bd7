#include "wire/framing.h"

#include "base/reader.h"
#include "wire/protocol.h"

#include <inttypes.h>

void framing_append_u32(struct buffer *out, uint32_t value)
{
    for (int shift = 24; shift >= 0; shift -= 8)
        buffer_append_byte(out, (uint8_t)(value >> shift));
}

void framing_append(struct buffer *out, unsigned kind, const void *data, size_t size)
{
    buffer_append_byte(out, (uint8_t)kind);
    framing_append_u32(out, (uint32_t)size);
    buffer_append(out, data, size);
}

struct error *framing_read_header(const uint8_t bytes[MESSAGE_HEADER_SIZE],
                                  struct message_header *header)
{
    struct reader reader = reader_of(bytes, MESSAGE_HEADER_SIZE, true);

    header->kind = reader_u8(&reader);
    header->size = reader_u32(&reader);
    if (header->size > MESSAGE_SIZE_LIMIT)
        return error_new("a message of %" PRIu32 " bytes is over the limit of %zu MiB",
                         header->size, MESSAGE_SIZE_LIMIT / MIB);
    return NULL;
}
