/* jit MILLISECONDS [unmapped]: runs generated code in three rounds, between the checkpoints "ready"
 * and "done". Before each round it adds to its perf map, unless it is told to keep none. */
#include "workload.h"

#include <sys/mman.h>

#define CODE ((char *)0x10000000)

enum {
    SLOT_SIZE = 0x40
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
static FILE *map;

static void *generate(int slot, const char *name)
{
    char *code = memcpy(CODE + slot * SLOT_SIZE, countdown, sizeof countdown);
    if (map) {
        fprintf(map, "%lx %zx %s\n", (unsigned long)code, sizeof countdown, name);
        fflush(map);
    }
    return code;
}

#define ROUND(name)                                 \
    static FRAME void name(void (*code)(int count)) \
    {                                               \
        REPEAT_FOR(milliseconds, 1, code(1000000)); \
    }

ROUND(first_round)
ROUND(second_round)
ROUND(third_round)

int main(int argc, char **argv)
{
    char path[64];

    milliseconds = number(argv[1]);
    CHECK(mmap(CODE, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == CODE);
    checkpoint("ready");
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    if (argc == 2)
        CHECK((map = fopen(path, "w")) != NULL);

    generate(0, "superseded");
    first_round(generate(0, "JS:first app.js:1"));
    second_round(generate(1, "added later"));
    third_round(generate(0, "address reused"));
    checkpoint("done");
    return 0;
}
