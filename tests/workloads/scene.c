/* scene MILLISECONDS [PAUSE_MILLISECONDS]: a call graph with something for each view of `top`.
 * With a pause, it does `wide`, sleeps, does `narrow`, and starts no thread. */
#include "workload.h"

#include <fcntl.h>
#include <pthread.h>

static void mangled(double milliseconds) __asm__("_ZN5space3BoxIiE4sizeEd");

static FRAME void hot_leaf(double milliseconds)
{
    BURN(milliseconds * 0.2); /* cooler line */
    BURN(milliseconds * 0.8); /* hottest line */
}

static FRAME void mangled(double milliseconds)
{
    BURN(milliseconds);
}

static FRAME void recurse(int depth, double milliseconds)
{
    if (depth)
        recurse(depth - 1, milliseconds);
    else
        hot_leaf(milliseconds);
}

static FRAME void wide(double milliseconds)
{
    hot_leaf(milliseconds * 0.65);
    mangled(milliseconds * 0.35);
}

static FRAME void narrow(double milliseconds)
{
    recurse(2, milliseconds);
}

static FRAME void *side_job(void *milliseconds)
{
    static char bytes[1 << 16];
    int source = open("/dev/urandom", O_RDONLY);

    pthread_setname_np(pthread_self(), "sidekick");
    REPEAT_FOR(*(double *)milliseconds * 0.1, 1, CHECK(read(source, bytes, sizeof(bytes)) > 0));
    return NULL;
}

int main(int argc, char **argv)
{
    double milliseconds = number(argv[1]);
    pthread_t thread;

    checkpoint("ready");
    wide(milliseconds * 0.65);
    if (argc > 2)
        usleep((useconds_t)(number(argv[2]) * 1000));
    narrow(milliseconds * 0.25);
    if (argc == 2)
        CHECK(!pthread_create(&thread, NULL, side_job, &milliseconds) &&
              !pthread_join(thread, NULL));
    return 0;
}
