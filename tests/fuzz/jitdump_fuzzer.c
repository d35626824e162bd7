/* A libFuzzer target for jitdump files, and the runtimes' labels in them. The file grows in two
 * steps, and each word in it is tried as an address. */
#include "base/file.h"
#include "runtime/runtime.h"
#include "symbol/jitdump.h"

#include <fcntl.h>
#include <sys/mman.h>

enum {
    QUESTION_LIMIT = 1024
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void describe(struct jitdump *dump, uint64_t address, uint64_t time_ns)
{
    uint32_t serial = jitdump_find(dump, address, time_ns);
    struct jitdump_entry entry;
    SCOPED_BUFFER(scratch);

    if (!serial || !jitdump_read(dump, serial, &entry))
        return;

    SCOPED_FREE char *label = xstrdup(entry.name);
    struct source_location location = runtime_read_label(label, &scratch);

    jitdump_read_line(dump, serial, address, &location.file, &location.line);
    if (!location.function[0] || (location.file && !location.file[0]))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED_FD fd = memfd_create("input", MFD_CLOEXEC);
    struct jitdump *dump = jitdump_new(fcntl(fd, F_DUPFD_CLOEXEC, 0));
    uint64_t address;

    if (!fd_write_all(fd, data, size / 2))
        abort();
    error_free(jitdump_refresh(dump));
    if (!fd_write_all(fd, data + size / 2, size - size / 2))
        abort();
    error_free(jitdump_refresh(dump));
    for (size_t at = 0; at + sizeof(address) <= size && at < QUESTION_LIMIT; at++) {
        memcpy(&address, data + at, sizeof(address));
        describe(dump, address, at % 2 ? 0 : jitdump_latest_ns(dump));
    }
    jitdump_free(dump);
    return 0;
}
