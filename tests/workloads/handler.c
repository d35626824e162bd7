/* handler WARM_UP MILLISECONDS same|alternate: burns in a signal handler, on that stack. */
#include "workload.h"

#include <signal.h>
#include <sys/time.h>

static double milliseconds;
static volatile sig_atomic_t spinning, handled;

static FRAME void in_handler(void)
{
    BURN(milliseconds);
}

static FRAME void on_signal(int signal_number)
{
    if (spinning && !handled) {
        in_handler();
        handled = signal_number;
    }
}

static FRAME void interrupted(void)
{
    for (spinning = 1; !handled;)
        ;
}

static FRAME void linger(void)
{
    BURN(milliseconds / 4);
}

static void (*volatile afterwards)(void) = linger;

static FRAME void first(void)
{
    interrupted();
}

/* Its return address, which follows a call through a pointer, takes the place of `first`'s. */
static FRAME void second(void)
{
    afterwards();
}

int main(int argc, char **argv)
{
    static char memory[1 << 17];
    stack_t alternate = {.ss_sp = memory, .ss_size = sizeof memory};
    struct sigaction action = {.sa_handler = on_signal};
    struct itimerval timer = {.it_value.tv_usec = 10000, .it_interval.tv_usec = 50000};

    CHECK(argc == 4);
    BURN(number(argv[1]));
    milliseconds = number(argv[2]);
    if (strcmp(argv[3], "alternate") == 0)
        action.sa_flags = SA_ONSTACK;
    CHECK(sigaltstack(&alternate, NULL) == 0);
    CHECK(sigaction(SIGPROF, &action, NULL) == 0);
    CHECK(setitimer(ITIMER_PROF, &timer, NULL) == 0);
    first();
    second();
    return 0;
}
