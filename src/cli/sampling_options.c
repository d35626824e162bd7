#include "cli/sampling_options.h"

#include <sys/stat.h>

struct error *check_debug_dirs(const struct string_list *folders)
{
    VECTOR_EACH (folder, &folders->list) {
        struct stat status;

        if (stat(*folder, &status) != 0 || !S_ISDIR(status.st_mode))
            return error_new("--debug-dir %s is not a folder", *folder);
    }
    return NULL;
}
