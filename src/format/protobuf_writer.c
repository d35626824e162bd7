#include "format/protobuf_writer.h"

#include "base/text.h"

enum {
    WIRE_VARINT,
    WIRE_FIXED_64,
    WIRE_BYTES,
};

void protobuf_put_number(struct buffer *message, unsigned field, uint64_t number)
{
    if (number == 0)
        return;
    buffer_append_uleb(message, field << 3 | WIRE_VARINT);
    buffer_append_uleb(message, number);
}

void protobuf_put_fixed64(struct buffer *message, unsigned field, uint64_t number)
{
    buffer_append_uleb(message, field << 3 | WIRE_FIXED_64);
    for (int shift = 0; shift < 64; shift += 8)
        buffer_append_byte(message, (uint8_t)(number >> shift));
}

void protobuf_put_bytes(struct buffer *message, unsigned field, const void *data, size_t size)
{
    buffer_append_uleb(message, field << 3 | WIRE_BYTES);
    buffer_append_uleb(message, size);
    buffer_append(message, data, size);
}

void protobuf_put_part(struct buffer *message, unsigned field, struct buffer *part)
{
    protobuf_put_bytes(message, field, part->data, part->size);
    part->size = 0;
}

void protobuf_put_text(struct buffer *message, unsigned field, const char *text)
{
    SCOPED_BUFFER(printable);

    text_append_printable(&printable, text);
    protobuf_put_part(message, field, &printable);
}
