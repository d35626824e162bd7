/* crowd COUNT: that many processes, each of which wakes about once a second to work a little, as
 * the daemons of a server do. They end with this one. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

static int compare(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

static void serve(unsigned seed)
{
    int numbers[5000];

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (;;) {
        usleep(500000 + (unsigned)rand_r(&seed) % 1000000);
        for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++)
            numbers[i] = rand_r(&seed);
        qsort(numbers, sizeof(numbers) / sizeof(*numbers), sizeof(*numbers), compare);
    }
}

int main(int argc, char **argv)
{
    for (long left = argc == 2 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--) {
        pid_t child = fork();

        if (child < 0)
            return 1;
        if (child == 0)
            serve((unsigned)left);
    }
    puts("ready");
    fflush(stdout);
    pause();
}
