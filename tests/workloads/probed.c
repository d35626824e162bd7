/* Functions, memory and system calls for probes to watch. Does the same, once, after a checkpoint.
 */
#include "workload.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/syscall.h>

struct point {
    int x;
    long y;
};

struct large {
    long words[4];
};

volatile long watched;

FRAME long add(long left, long right)
{
    watched = left;  /* first store */
    watched = right; /* second store */
    return left + right;
}

long add_alias(long left, long right) __attribute__((alias("add")));

/* The result takes the first register, `ratio` a vector register, and the last two the stack. */
FRAME struct large mixed(double ratio, struct point *point, char letter, int c, int d, int e,
                         short on_stack, const char *text)
{
    return (struct large){{(long)ratio + point->x, letter + c + d + e, on_stack, *text}};
}

static FRAME int slow_choice(int value)
{
    return value + 1;
}

static FRAME int fast_choice(int value)
{
    return value + 2;
}

static __attribute__((used)) int (*choose(void))(int)
{
    return watched ? slow_choice : fast_choice;
}

int chosen(int value) __attribute__((ifunc("choose")));

static void *work(void *unused)
{
    checkpoint("ready");
    for (long i = 1; i <= 3; i++)
        add(i, 10 * i);
    mixed(0.5, &(struct point){-7, 8}, 'q', 3, 4, 5, -6, "last");
    chosen(41);
    close((int)syscall(SYS_openat, AT_FDCWD, "/no/such/probed/file", O_RDONLY));
    CHECK(write(open("/dev/null", O_WRONLY), (char[4321]){0}, 4321) == 4321);
    return unused;
}

/* The work is in a second thread, which a probe on the process must follow too. */
int main(void)
{
    pthread_t thread;

    CHECK(pthread_create(&thread, NULL, work, NULL) == 0);
    return pthread_join(thread, NULL);
}
