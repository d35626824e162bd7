#include "runtime/python/live.h"

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

struct live_walk {
    struct python_walk walk;
    struct python_state state;
    uint32_t tid;
    struct python_codes *codes;
    struct user_stack *words;
};

typedef struct live_walk *python_handle;

#define PYTHON_FUNCTION static

static struct python_walk *python_walk_of(python_handle live)
{
    return &live->walk;
}

static struct python_state *python_state_of(python_handle live)
{
    return &live->state;
}

static int python_read(python_handle live, void *data, size_t size, uint64_t address)
{
    struct iovec ours = {data, size};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    struct iovec theirs = {(void *)(uintptr_t)address, size};

    if (process_vm_readv((pid_t)live->tid, &ours, 1, &theirs, 1, 0) == (ssize_t)size)
        return 1;
    memset(data, 0, size);
    return 0;
}

static void python_keep(python_handle live, struct python_walk *walk, uint64_t index, uint64_t word)
{
    (void)walk;
    (void)index;
    VECTOR_PUSH(&live->words->frames, word);
}

static int python_send(python_handle live, const struct python_chunk *chunk, size_t size)
{
    python_codes_add(live->codes, chunk, size - offsetof(struct python_chunk, data));
    return 1;
}

#include "runtime/python/steps.h"

void python_read_live(const struct python_interpreter *interpreter, uint32_t tid,
                      struct python_codes *codes, struct user_stack *words)
{
    /* The thread's list of robust mutexes is within this much of the start of its pthread_t. */
    const uint64_t thread_size = 2048;
    uintptr_t list = 0;
    size_t list_size;

    if (syscall(SYS_get_robust_list, (pid_t)tid, &list, &list_size) != 0 || !list)
        return;

    SCOPED_FREE struct live_walk *live = xcalloc(1, sizeof(*live));

    live->tid = tid;
    live->codes = codes;
    live->words = words;
    live->walk = (struct python_walk){.interpreter = *interpreter,
                                      .thread_mark = list,
                                      .thread_slack = thread_size,
                                      .room = PYTHON_DEPTH_LIMIT};
    if (python_begin(live, &live->walk))
        for (size_t i = 0; i < PYTHON_STEP_LIMIT && !python_step(live, &live->walk); i++)
            continue;
}
