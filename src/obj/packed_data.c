#include "obj/packed_data.h"

#include "base/file.h"

#include <fcntl.h>

size_t packed_data_read(const struct packed_data *data, uint64_t *position, uint8_t *out,
                        size_t size)
{
    if (*position >= data->end)
        return 0;
    if (size > data->end - *position)
        size = (size_t)(data->end - *position);
    if (!elf_file_read(data->file, *position, out, size))
        return 0;
    *position += size;
    return size;
}

int packed_data_open_store(const struct packed_data *data)
{
    const char *directories[] = {secure_getenv("TMPDIR"), "/var/tmp", "/tmp"};
    int fd = data->unpacked_size <= STORE_IN_MEMORY_LIMIT ? open_memory_file("section") : -1;

    for (size_t i = 0; fd < 0 && i < COUNT_OF(directories); i++)
        if (directories[i])
            fd = open(directories[i], O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    return fd;
}
