#include "sys/library_cache.h"

#include "base/file.h"
#include "base/reader.h"

enum {
    HEADER_SIZE = 48
};

bool library_cache_search(int fd, bool (*take)(void *context, const char *path), void *context)
{
    static const char MAGIC[] = "glibc-ld.so.cache1.1";
    SCOPED_BUFFER(bytes);

    if (!fd_read_all(fd, 64 * MIB, &bytes) || !bytes.size)
        return false;

    /* A table in the old format may come first. */
    const uint8_t *start = memmem(bytes.data, bytes.size, MAGIC, strlen(MAGIC));
    size_t size = start ? bytes.size - (size_t)(start - bytes.data) : 0;
    struct reader cache = reader_of(start, size, HOST_IS_BIG_ENDIAN);

    reader_seek(&cache, strlen(MAGIC));

    uint32_t count = reader_u32(&cache);

    reader_seek(&cache, HEADER_SIZE);
    for (uint32_t i = 0; i < count && !cache.failed; i++) {
        struct reader path = cache;

        reader_bytes(&cache, 8); /* flags, and the name without its folder */
        reader_seek(&path, reader_u32(&cache));
        reader_bytes(&cache, 12); /* what it needs of the kernel and the processor */
        if (take(context, reader_string(&path)))
            return true;
    }
    return false;
}
