/* A Python extension module for any version: bridge.call(f) calls f below two frames of its own.
 * What it needs of the stable ABI is declared here, so that no headers need be installed. */
#include "workload.h"

struct method {
    const char *name;
    void *(*function)(void *module, void *argument);
    int flags;
    const char *help;
};

struct module_definition {
    long references;
    void *rest_of_head[4];
    const char *name;
    const char *help;
    long state_size;
    struct method *methods;
    void *hooks[4];
};

enum {
    ONE_ARGUMENT = 8,
    STABLE_ABI = 3
};

void *PyObject_CallObject(void *callable, void *arguments);
void *PyModule_Create2(struct module_definition *definition, int version);
void *PyInit_bridge(void);

static FRAME void *bridge_inner(void *callable)
{
    return PyObject_CallObject(callable, NULL);
}

static FRAME void *bridge_outer(void *module, void *callable)
{
    (void)module;
    return bridge_inner(callable);
}

void *PyInit_bridge(void)
{
    static struct method methods[] = {{"call", bridge_outer, ONE_ARGUMENT, NULL}, {0}};
    static struct module_definition definition = {
        .references = 1, .name = "bridge", .state_size = -1, .methods = methods};

    return PyModule_Create2(&definition, STABLE_ABI);
}
