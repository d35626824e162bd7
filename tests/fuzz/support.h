/* What several fuzzers share. */
#pragma once

#include "base/file.h"
#include "obj/elf_file.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Reads all of a result, so that the sanitizer sees a stale or unterminated one. */
static inline void use_text(const char *text)
{
    if (text)
        free(xstrdup(text));
}

/* A file with this content, for the caller to close. */
static inline int file_of(const void *data, size_t size)
{
    int fd = open_memory_file("input");

    if (fd < 0 || pwrite(fd, data, size, 0) != (ssize_t)size)
        abort();
    return fd;
}

/* For the caller to free. */
static inline char *path_of(int fd)
{
    return xasprintf("/proc/self/fd/%d", fd);
}

/* For the caller to free. Unlike the input, it is terminated. */
static inline char *text_of(const uint8_t *data, size_t size)
{
    return memcpy(xcalloc(1, size + 1), data, size);
}

/* Up to `count` addresses, spread over the first code of the file. */
static inline void each_code_address(const struct elf_file *file, unsigned count,
                                     void (*visit)(void *context, uint64_t address), void *context)
{
    VECTOR_EACH (segment, &file->segments) {
        uint64_t step = segment->file_size / count + 1;

        if (segment->type != PT_LOAD || !(segment->flags & PF_X))
            continue;
        for (unsigned i = 0; i < count && i * step < segment->file_size; i++)
            visit(context, segment->address + i * step);
        return;
    }
}

/* One of several readers that share a fuzzer. An input starts with the letter of its reader. */
struct fuzzed_reader {
    char letter;
    void (*read)(const uint8_t *data, size_t size);
};

static inline void run_chosen_reader(const struct fuzzed_reader *readers, size_t count,
                                     const uint8_t *data, size_t size)
{
    for (size_t i = 0; size && i < count; i++)
        if (readers[i].letter == (char)data[0])
            readers[i].read(data + 1, size - 1);
}
