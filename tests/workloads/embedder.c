/* embedder LIBRARY [ARGUMENT]...   Runs Python from its shared library. */
#include "workload.h"

#include <dlfcn.h>

int main(int count, char **arguments)
{
    void *library = dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL);

    CHECK(library != NULL);

    int (*run)(int, char **) = (int (*)(int, char **))dlsym(library, "Py_BytesMain");

    CHECK(run != NULL);
    arguments[1] = arguments[0];
    return run(count - 1, arguments + 1);
}
