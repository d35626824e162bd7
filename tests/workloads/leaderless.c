/* leaderless MILLISECONDS PLUGIN: the main thread exits between the checkpoints "main lives" and
 * "main is gone". Then the thread it left burns, and starts another that runs a plugin. */
#include "plugin.h"

#include <pthread.h>

static double milliseconds;
static pthread_t main_thread;

static FRAME void *successor(void *plugin_path)
{
    plugin_open(plugin_path).run(milliseconds);
    return NULL;
}

static FRAME void *survivor(void *plugin_path)
{
    pthread_t next;

    pthread_join(main_thread, NULL);
    checkpoint("main is gone");
    BURN(milliseconds);
    CHECK(pthread_create(&next, NULL, successor, plugin_path) == 0);
    pthread_join(next, NULL);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    CHECK(argc == 3);
    milliseconds = number(argv[1]);
    main_thread = pthread_self();
    checkpoint("main lives");
    CHECK(pthread_create(&thread, NULL, survivor, argv[2]) == 0);
    pthread_exit(NULL);
}
