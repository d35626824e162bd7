#include "sys/blocked_thread.h"

#include "base/file.h"
#include "base/text.h"

#include <sys/uio.h>

/* "NUMBER ARGUMENT... SP PC", with a number of -1 and no arguments outside a system call. */
bool blocked_thread_place(uint32_t folder, struct blocked_place *place)
{
    SCOPED_FREE char *text = file_read_text("/proc/%u/syscall", folder);

    if (!text)
        return false;
    if (text_starts_with(text, "running")) {
        errno = EAGAIN;
        return false;
    }
    *place = (struct blocked_place){.is_in_syscall = text[0] != '-'};
    for (char *at = strchr(text, ' '); at && *at == ' ';) {
        place->arguments_hash = place->arguments_hash * 31 + place->sp;
        place->sp = place->pc;
        place->pc = strtoull(at + 1, &at, 16);
    }
    return true;
}

void blocked_thread_copy_stack(uint32_t tid, uint64_t sp, size_t limit, struct buffer *stack)
{
    const size_t page = 4 * KIB;
    SCOPED_VECTOR(struct iovec) theirs = {0};
    struct iovec ours = {buffer_reserve(stack, limit), limit};

    /* A read may fail as a whole if a part of it does, so each page is a part. */
    for (uint64_t at = sp; at - sp + page <= limit; at += VECTOR_LAST(&theirs).iov_len)
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        VECTOR_PUSH(&theirs, (struct iovec){(void *)(uintptr_t)at, page - (size_t)(at % page)});

    ssize_t size = process_vm_readv((pid_t)tid, &ours, 1, theirs.items, theirs.count, 0);

    stack->size += size > 0 ? (size_t)size : 0;
}

/* Each line is "[<0>] NAME+0xOFFSET/0xSIZE". */
char *blocked_thread_kernel_stack(uint32_t folder)
{
    SCOPED_FREE char *text = file_read_text("/proc/%u/stack", folder);
    SCOPED_BUFFER(names);

    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *name = strchr(line, ' ');

        if (name && strchr(name, '+'))
            buffer_printf(&names, "%.*s\n", (int)strcspn(name + 1, "+"), name + 1);
    }
    return xstrdup(buffer_string(&names));
}
