#include "wire/framing.h"
#include "wire/protocol.h"
#include "wire/stream.h"

#include <zlib.h>

void stream_file_append_header(struct buffer *file)
{
    buffer_append_string(file, STREAM_FILE_MAGIC);
    buffer_append_byte(file, PROTOCOL_VERSION);
}

uint32_t stream_file_checksum(const uint8_t *message, size_t size)
{
    return (uint32_t)crc32(0, message, (uInt)size);
}

void stream_file_append_message(struct buffer *file, unsigned kind, const void *data, size_t size)
{
    size_t start = file->size;

    framing_append(file, kind, data, size);
    framing_append_u32(file, stream_file_checksum(file->data + start, file->size - start));
}
