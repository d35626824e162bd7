/* A chain of functions, each with another kind of frame and only one caller, so that the innermost
 * function tells the whole stack. The main thread runs it, and then a second thread does.
 *
 *   frames run MILLISECONDS   for that long in each, once standard input has ended
 *   frames save COUNT FILE    until each has been interrupted that often, and writes the mappings,
 *                             registers and stacks as tests/cross/walk_check.c reads them */
#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef MIX_WITH_THUMB
#define FRAME __attribute__((noinline, target("thumb")))
#elif defined(__clang__)
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")
#define WORK()                     \
    for (int i = 0; i < work; i++) \
    KEEP(i)

enum {
    LEAST_ROUNDS = 1000 /* however little of the machine an emulator gets */
};

static volatile int work = 1;
static volatile int saved;
static int goal;
static int output = -1;
static char *volatile stack_top;
static char thread_stack[256 * 1024] __attribute__((aligned(4096)));

FRAME int leaf(int value)
{
    for (int round = 0; round < 4; round++)
        WORK();
    return value + 1;
}

FRAME int recursive(int depth)
{
    int result = depth ? recursive(depth - 1) : leaf(depth);

    WORK();
    return result;
}

FRAME int returns_early(int value)
{
    if (value & 1)
        return value;
    value = recursive(2);
    WORK();
    return value;
}

FRAME int with_switch(int value)
{
    switch (value & 7) {
    case 0:
        value = returns_early(value) * 3;
        break;
    case 1:
        value = returns_early(value + 2) ^ 9;
        break;
    case 2:
        value = returns_early(value * 5) - 7;
        break;
    case 3:
        value = returns_early(value - 1) << 2;
        break;
    case 4:
        value = returns_early(value >> 1) + 77;
        break;
    case 5:
        value = returns_early(~value) | 64;
        break;
    default:
        break;
    }
    WORK();
    return value;
}

FRAME int with_floats(int value)
{
    double before = value * 1.5;
    double other = work * 0.25;

    KEEP(&value);
    value = with_switch(value);
    WORK();
    return (int)(before * value + other);
}

FRAME int with_varargs(int count, ...)
{
    va_list arguments;

    va_start(arguments, count);
    count = with_floats(va_arg(arguments, int));
    va_end(arguments);
    WORK();
    return count;
}

FRAME int with_alloca(int value)
{
    for (int round = 0; round <= (value & 1); round++)
        KEEP(alloca(16 + (value & 63)));
    value = with_varargs(1, value);
    WORK();
    return value;
}

FRAME int with_big_frame(int value)
{
    volatile char space[34000];

    /* perf copies a stack only as far as the first page that was never touched. */
    for (size_t at = 0; at < sizeof(space); at += 4000)
        space[at] = 0;
    value = with_alloca(value);
    WORK();
    return value + space[0];
}

FRAME int compare(const void *a, const void *b)
{
    WORK();
    return *(const int *)a - *(const int *)b;
}

FRAME void sorts(void)
{
    int numbers[] = {3, 1, 2};

    qsort(numbers, 3, sizeof(*numbers), compare);
    KEEP(numbers);
}

FRAME void in_handler(void)
{
    for (int round = 0; round < 16; round++)
        WORK();
}

FRAME void plain_handler(int number)
{
    in_handler();
    KEEP(number);
}

FRAME void informed_handler(int number, siginfo_t *info, void *context)
{
    in_handler();
    KEEP(number + (info == context));
}

FRAME void signals(int number)
{
    KEEP(raise(number));
}

FRAME long now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

FRAME void run_chain(void)
{
    long end = now_ms() + goal;

    for (int round = 0; output < 0 ? now_ms() < end || round < LEAST_ROUNDS : saved < goal;
         round++) {
        KEEP(with_big_frame(round));
        if (round % 4 == 0)
            sorts();
        if (round % 8 == 0)
            signals(round & 8 ? SIGUSR1 : SIGUSR2);
    }
}

static void set_timer(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 200 + saved * 37 % 200}, NULL);
}

static void write_all(const void *data, size_t size)
{
    if (write(output, data, size) != (ssize_t)size)
        _exit(1);
}

/* Registers in perf's order, the size of the stack, and the stack. */
static void save_stack(int number, siginfo_t *info, void *context)
{
    const mcontext_t *machine = &((const ucontext_t *)context)->uc_mcontext;
#if defined(__aarch64__)
    const unsigned long *registers = (const unsigned long *)machine->regs;
    enum {
        COUNT = 33,
        SP = 31
    };
#elif defined(__arm__)
    const unsigned long *registers = &machine->arm_r0;
    enum {
        COUNT = 16,
        SP = 13
    };
#else
    const unsigned long *registers = (const unsigned long *)machine;
    enum {
        COUNT = 17,
        SP = 15
    };
#endif
    const char *sp = (const char *)registers[SP]; /* NOLINT(performance-no-int-to-ptr) */
    uint64_t words[COUNT + 1];

    KEEP(number + (info == context));
    for (int i = 0; i < COUNT; i++)
        words[i] = registers[i];
    words[COUNT] = (uint64_t)(stack_top - sp);
    write_all(words, sizeof(words));
    write_all(sp, (size_t)words[COUNT]);
    if (++saved < goal)
        set_timer();
}

static void start_saving(const char *path)
{
    static char text[1 << 16];
    int maps = open("/proc/self/maps", O_RDONLY);
    ssize_t size;

    output = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    while ((size = read(maps, text, sizeof(text))) > 0)
        write_all(text, (size_t)size);
    write_all("", 1);
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = save_stack, .sa_flags = SA_SIGINFO},
              NULL);
    set_timer();
}

static void mask_timer(int how)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGALRM);
    pthread_sigmask(how, &set, NULL);
}

/* Neither this nor its caller has a return to follow. */
FRAME __attribute__((noreturn)) void never_returns(void)
{
    run_chain();
    _exit(0);
}

FRAME void *second_thread(void *unused)
{
    KEEP(unused);
    stack_top = thread_stack + sizeof(thread_stack);
    saved = 0;
    mask_timer(SIG_UNBLOCK);
    if (output >= 0)
        set_timer();
    never_returns();
}

int main(int argc, char **argv)
{
    pthread_attr_t attributes;
    pthread_t thread;

    if (argc < 3)
        return 2;
    goal = (int)strtol(argv[2], NULL, 10);
    stack_top = (char *)argv;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = plain_handler}, NULL);
    sigaction(SIGUSR2,
              &(struct sigaction){.sa_sigaction = informed_handler, .sa_flags = SA_SIGINFO}, NULL);
    if (strcmp(argv[1], "save") == 0)
        start_saving(argv[3]);
    else if (read(STDIN_FILENO, &thread, 1) == 0)
        work = 10000;
    run_chain();
    mask_timer(SIG_BLOCK);
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, thread_stack, sizeof(thread_stack));
    pthread_create(&thread, &attributes, second_thread, NULL);
    for (;;)
        pause();
}
