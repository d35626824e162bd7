/* family MILLISECONDS: burns in a thread born before the checkpoint "ready", and in a thread, a
 * child and a grandchild born after it. The grandchild runs this program anew. */
#include "workload.h"

#include <pthread.h>
#include <sys/wait.h>

static double milliseconds;
static pthread_barrier_t released;

static FRAME void *early_thread(void *unused)
{
    pthread_setname_np(pthread_self(), "early");
    pthread_barrier_wait(&released);
    pthread_barrier_wait(&released);
    BURN(milliseconds);
    return unused;
}

static FRAME void *late_thread(void *unused)
{
    pthread_setname_np(pthread_self(), "late");
    BURN(milliseconds);
    return unused;
}

static FRAME void in_grandchild(void)
{
    BURN(milliseconds);
}

static FRAME void in_child(char **argv)
{
    BURN(milliseconds);
    if (fork() == 0)
        CHECK(execl(argv[0], argv[0], argv[1], "grandchild", NULL) == 0);
    wait(NULL);
}

int main(int argc, char **argv)
{
    pthread_t early, late;

    milliseconds = number(argv[1]);
    if (argc > 2) {
        in_grandchild();
        return 0;
    }
    pthread_barrier_init(&released, NULL, 2);
    CHECK(pthread_create(&early, NULL, early_thread, NULL) == 0);
    pthread_barrier_wait(&released);
    checkpoint("ready");
    pthread_barrier_wait(&released);
    CHECK(pthread_create(&late, NULL, late_thread, NULL) == 0);
    pthread_join(early, NULL);
    pthread_join(late, NULL);
    if (fork() == 0)
        in_child(argv);
    else
        wait(NULL);
    return 0;
}
