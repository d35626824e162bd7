/* spawner COUNT PROGRAM...: twice, runs COUNT short processes one after another, taking the
 * PROGRAMs in turn. The checkpoints "halfway" and "done" follow each batch. */
#include "workload.h"

#include <spawn.h>
#include <sys/wait.h>

static void run(char *program)
{
    char *arguments[] = {program, "0.5", NULL};
    pid_t child;

    CHECK(posix_spawn(&child, program, NULL, NULL, arguments, environ) == 0);
    CHECK(waitpid(child, NULL, 0) == child);
}

int main(int argc, char **argv)
{
    CHECK(argc > 2);
    int count = number(argv[1]);
    for (int i = 0; i < 2 * count; i++) {
        if (i == count)
            checkpoint("halfway");
        run(argv[2 + i % (argc - 2)]);
    }
    checkpoint("done");
    return 0;
}
