/* With -DLIBRARY, a library with two versions of a function; without, a caller of both. */
#include "workload.h"

#ifdef LIBRARY
FRAME int old_answer(int value)
{
    return value + 1;
}

FRAME int new_answer(int value)
{
    return value + 2;
}

__asm__(".symver old_answer, answer@OLD\n.symver new_answer, answer@@NEW");
#else
#include <dlfcn.h>

int main(int count, char **arguments)
{
    void *library = dlopen(arguments[count - 1], RTLD_NOW);

    CHECK(library != NULL);
    checkpoint("ready");
    ((int (*)(int))dlvsym(library, "answer", "OLD"))(1);
    ((int (*)(int))dlvsym(library, "answer", "NEW"))(2);
    return 0;
}
#endif
