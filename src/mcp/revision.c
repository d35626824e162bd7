#include "mcp/revision.h"

#include "base/memory.h"

#include <string.h>

static const struct revision revisions[] = {
    {"2026-07-28", .has_hints = true, .has_structure = true, .omits_unknown_id = true,
     .is_stateless = true},
    {"2025-11-25", .has_hints = true, .has_structure = true, .omits_unknown_id = true},
    {"2025-06-18", .has_hints = true, .has_structure = true},
    {"2025-03-26", .has_hints = true, .has_batches = true},
    {.name = "2024-11-05"},
};

const struct revision *revision_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(revisions); i++)
        if (strcmp(revisions[i].name, name) == 0)
            return &revisions[i];
    return NULL;
}

const struct revision *revision_for_handshake(const char *name)
{
    const struct revision *revision = revision_named(name);

    if (!revision)
        revision = revisions;
    while (revision->is_stateless)
        revision++;
    return revision;
}

json_t *revision_names(void)
{
    json_t *names = json_array();

    for (size_t i = 0; i < COUNT_OF(revisions); i++)
        json_array_append_new(names, json_string(revisions[i].name));
    return names;
}
