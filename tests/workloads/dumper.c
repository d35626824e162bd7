/* dumper MILLISECONDS: runs generated code that is loaded, moved and replaced, and tells of it in
 * ./jit-PID.dump. It holds each record back until the last round is over, as a buffer would. */
#include "workload.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>

enum {
    SLOT_SIZE = 0x40,
    CODE_LOAD = 0,
    CODE_MOVE = 1,
};

static const unsigned char countdown[] = {
    0x55,             /* push %rbp */
    0x48, 0x89, 0xe5, /* mov %rsp, %rbp */
    0xff, 0xcf,       /* 1: dec %edi */
    0x75, 0xfc,       /* jnz 1b */
    0x5d,             /* pop %rbp */
    0xc3,             /* ret */
};

static double milliseconds;
static FILE *dump;

static void put(uint64_t value, size_t size)
{
    fwrite(&value, size, 1, dump);
}

static void begin_record(uint32_t kind, size_t size, const char *code)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    put(kind, 4);
    put(size, 4);
    put(now.tv_sec * UINT64_C(1000000000) + now.tv_nsec, 8);
    put(getpid(), 4);
    put(getpid(), 4);
    put((uintptr_t)code, 8);
}

static void *load(char *code, uint64_t index, const char *name)
{
    begin_record(CODE_LOAD, 56 + strlen(name) + 1 + sizeof countdown, code);
    put((uintptr_t)code, 8);
    put(sizeof countdown, 8);
    put(index, 8);
    fwrite(name, strlen(name) + 1, 1, dump);
    fwrite(countdown, sizeof countdown, 1, dump);
    return memcpy(code, countdown, sizeof countdown);
}

static void *move(const char *from, char *to, uint64_t index)
{
    begin_record(CODE_MOVE, 64, to);
    put((uintptr_t)from, 8);
    put((uintptr_t)to, 8);
    put(sizeof countdown, 8);
    put(index, 8);
    return memcpy(to, from, sizeof countdown);
}

static void open_dump(void)
{
    char path[64];

    snprintf(path, sizeof path, "jit-%d.dump", getpid());
    CHECK((dump = fopen(path, "w+")) != NULL);
    put(0x4a695444, 4);
    put(1, 4);
    put(40, 4);
    put(62, 8);
    put(getpid(), 4);
    put(0, 8);
    put(0, 8);
    fflush(dump);
    CHECK(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) != MAP_FAILED);
}

#define ROUND(name)                                 \
    static FRAME void name(void (*code)(int count)) \
    {                                               \
        REPEAT_FOR(milliseconds, 1, code(1000000)); \
    }

ROUND(when_loaded)
ROUND(when_moved)
ROUND(when_replaced)

int main(int argc, char **argv)
{
    char *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    CHECK(argc == 2 && code != MAP_FAILED);
    milliseconds = number(argv[1]);
    open_dump();
    when_loaded(load(code, 1, "wanderer"));
    when_moved(move(code, code + SLOT_SIZE, 1));
    when_replaced(load(code, 2, "successor"));
    return fclose(dump);
}
