/* loader MILLISECONDS FIRST SECOND: loads, runs and unloads two plugins, printing where each was.
 * The checkpoints "ready" and "done" surround that. */
#include "plugin.h"

static FRAME void use(const char *path, double milliseconds)
{
    struct plugin plugin = plugin_open(path);
    printf("loaded at %p\n", (void *)plugin.run);
    plugin.run(milliseconds);
    dlclose(plugin.library);
}

static FRAME void use_first(const char *path, double milliseconds)
{
    use(path, milliseconds);
}

static FRAME void use_second(const char *path, double milliseconds)
{
    use(path, milliseconds);
}

int main(int argc, char **argv)
{
    CHECK(argc == 4);
    checkpoint("ready");
    use_first(argv[2], number(argv[1]));
    use_second(argv[3], number(argv[1]));
    checkpoint("done");
    return 0;
}
