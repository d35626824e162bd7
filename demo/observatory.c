/* observatory [SECONDS]: a night's work for `hotline top` to look at. The main thread exposes,
 * stacks and catalogues for three seconds each, two more threads help it, and then clouds leave
 * all three idle. The names tell a story; the work is only loops and reads. */
#include "burn.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    PHASE_SECONDS = 3,
    CLOUD_SECONDS = 2,
    HELPER_REST_US = 10000,
};

static atomic_bool is_cloudy;

/* Two functions go by C++ names, so that the demo needs no C++ compiler to show some. */
static void blend(void) __asm__("_ZN3sky5ImageIfE5blendERKS1_");
static void nearest(void) __asm__("_ZNK3sky6KdTreeINS_4StarELi2EE7nearestEdd");

static FRAME void blend(void)
{
    BURN(500);
}

static FRAME void nearest(void)
{
    BURN(700);
}

/* The time of this one is the kernel's. */
static FRAME void read_sensor(int sensor)
{
    static char pixels[256 * 1024];

    if (read(sensor, pixels, sizeof(pixels)) < 0)
        abort();
}

static FRAME void subtract_dark(void)
{
    BURN(700);
}

static FRAME void expose(int sensor)
{
    read_sensor(sensor);
    subtract_dark();
}

static FRAME void align_stars(void)
{
    BURN(150);
    BURN(450);
}

static FRAME void merge_halves(int depth)
{
    if (depth == 0) {
        blend();
        return;
    }
    BURN(40);
    merge_halves(depth - 1);
}

static FRAME void stack_frames(void)
{
    align_stars();
    merge_halves(6);
    merge_halves(6);
}

static FRAME void fit_profile(void)
{
    BURN(500);
}

static FRAME void find_stars(void)
{
    BURN(200);
    fit_profile();
}

static FRAME void catalogue(void)
{
    find_stars();
    nearest();
}

static FRAME void steer_mount(void)
{
    BURN(1200);
    fit_profile();
}

static FRAME void compress(void)
{
    BURN(1500);
}

struct helper {
    const char *name;
    void (*work)(void);
};

static FRAME void *assist(void *argument)
{
    const struct helper *helper = argument;

    pthread_setname_np(pthread_self(), helper->name);
    for (;;) {
        if (is_cloudy)
            sleep(CLOUD_SECONDS);
        helper->work();
        usleep(HELPER_REST_US);
    }
    return NULL;
}

static FRAME void observe(int sensor)
{
    DURING(PHASE_SECONDS) expose(sensor);
    DURING(PHASE_SECONDS) stack_frames();
    DURING(PHASE_SECONDS) catalogue();
    is_cloudy = 1;
    sleep(CLOUD_SECONDS);
    is_cloudy = 0;
}

int main(int argc, char **argv)
{
    static struct helper helpers[] = {{"guider", steer_mount}, {"archiver", compress}};
    double end = closing_time(argc, argv);
    int sensor = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
    pthread_t thread;

    for (size_t i = 0; i < sizeof(helpers) / sizeof(*helpers); i++)
        if (pthread_create(&thread, NULL, assist, &helpers[i]) != 0)
            return EXIT_FAILURE;
    while (seconds_on(CLOCK_MONOTONIC) < end)
        observe(sensor);
    return EXIT_SUCCESS;
}
