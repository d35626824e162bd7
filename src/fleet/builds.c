#include "fleet/builds.h"

#include "base/file.h"
#include "base/map.h"

void merge_builds(struct profile *profile)
{
    SCOPED_FREE uint32_t *file_names = xcalloc(profile->objects.count, sizeof(*file_names));
    SCOPED_MAP(firsts); /* functions, by their name and that of their file */

    for (size_t id = 1; id < profile->objects.count; id++) {
        const char *path = profile_text(profile, profile->objects.items[id].path);

        file_names[id] = profile_string(profile, path_basename(path));
    }
    VECTOR_EACH (location, &profile->locations) {
        const struct function *function = &profile->functions.items[location->function];

        if (!location->function || function->is_unnamed)
            continue;

        struct map_entry *first =
            map_insert(&firsts, (uint64_t)function->name << 32 | file_names[function->object]);

        if (!first->number)
            first->number = location->function;
        location->function = (uint32_t)first->number;
    }
    /* Its keys have changed. It comes back if a row is added. */
    row_index_deinit(&profile->location_index);
}
