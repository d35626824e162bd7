#include "obj/zip.h"

#include "base/file.h"
#include "base/reader.h"

#include <unistd.h>

enum {
    END_MAGIC = 0x06054b50,
    ENTRY_MAGIC = 0x02014b50,
    END_SIZE = 22,
    HEADER_SIZE = 30,
    DIRECTORY_LIMIT = 64 << 20
};

static struct reader read_part(int fd, uint64_t offset, size_t size, struct buffer *bytes)
{
    bytes->size = 0;
    bytes->size = fd_read_at(fd, buffer_reserve(bytes, size), size, offset);
    return reader_of(bytes->data, bytes->size, false);
}

/* The record that ends the archive is followed by a comment of any length, so it is searched for.
 */
static struct reader read_directory(int fd, struct buffer *bytes)
{
    off_t file_size = lseek(fd, 0, SEEK_END);
    off_t start = file_size > END_SIZE + UINT16_MAX ? file_size - END_SIZE - UINT16_MAX : 0;
    struct reader tail = read_part(fd, (uint64_t)start, END_SIZE + UINT16_MAX, bytes);

    for (size_t end = bytes->size; end >= END_SIZE; end--) {
        reader_seek(&tail, end - END_SIZE);
        if (reader_u32(&tail) != END_MAGIC)
            continue;
        reader_bytes(&tail, 8); /* disks, and counts of entries */

        uint32_t size = reader_u32(&tail);
        uint32_t offset = reader_u32(&tail);

        if (size <= DIRECTORY_LIMIT)
            return read_part(fd, offset, size, bytes);
    }
    return reader_of(NULL, 0, false);
}

static uint64_t skip_header(int fd, uint64_t offset)
{
    SCOPED_BUFFER(bytes);
    struct reader header = read_part(fd, offset, HEADER_SIZE, &bytes);

    reader_seek(&header, HEADER_SIZE - 4);

    uint64_t name_size = reader_u16(&header);

    return offset + HEADER_SIZE + name_size + reader_u16(&header);
}

struct error *zip_find_member(int fd, const char *name, uint64_t *offset, uint64_t *size)
{
    SCOPED_BUFFER(bytes);
    struct reader directory = read_directory(fd, &bytes);

    if (!reader_left(&directory))
        return error_new("it is not a ZIP archive");
    while (reader_u32(&directory) == ENTRY_MAGIC) {
        reader_bytes(&directory, 6); /* versions and flags */

        uint16_t method = reader_u16(&directory);

        reader_bytes(&directory, 12); /* time, checksum and packed size */
        *size = reader_u32(&directory);

        size_t name_size = reader_u16(&directory);
        size_t rest_size = reader_u16(&directory);

        rest_size += reader_u16(&directory);
        reader_bytes(&directory, 8); /* disk and attributes */

        uint32_t header = reader_u32(&directory);
        const uint8_t *entry = reader_bytes(&directory, name_size + rest_size);

        if (!entry || name_size != strlen(name) || memcmp(entry, name, name_size) != 0)
            continue;
        *offset = skip_header(fd, header);
        return method ? error_new("%s is compressed, so no process can map it", name) : NULL;
    }
    return error_new("the archive has no %s", name);
}
