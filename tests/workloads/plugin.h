/* Loads a build of plugin.c. */
#pragma once

#include "workload.h"

#include <dlfcn.h>

struct plugin {
    void *library;
    void (*run)(double milliseconds);
};

static inline struct plugin plugin_open(const char *path)
{
    struct plugin plugin = {.library = dlopen(path, RTLD_NOW)};
    CHECK(plugin.library != NULL);
    plugin.run = dlsym(plugin.library, "plugin_run");
    return plugin;
}
