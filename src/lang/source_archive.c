#include "lang/source_archive.h"

void source_archive_deinit(struct source_archive *archive)
{
    VECTOR_FREE(&archive->entries);
}

void source_archive_add(struct source_archive *archive, const char *request,
                        const struct source *source)
{
    if (archive)
        VECTOR_PUSH(&archive->entries, (struct archived_source){request, source, false});
}

void source_archive_move(struct source_archive *archive, struct arena *arena)
{
    VECTOR_EACH (entry, &archive->entries) {
        const struct source *source = entry->source;

        entry->request = arena_strdup(arena, entry->request);
        entry->source = source_new(arena, source->name, source->text, source->size);
    }
}

const struct source *source_archive_find(const struct source_archive *archive, const char *request)
{
    for (size_t i = 0; archive && i < archive->entries.count; i++)
        if (strcmp(archive->entries.items[i].request, request) == 0)
            return archive->entries.items[i].source;
    return NULL;
}

const struct source *source_archive_named(const struct source_archive *archive, const char *name)
{
    VECTOR_EACH (entry, &archive->entries)
        if (strcmp(entry->source->name, name) == 0)
            return entry->source;
    return NULL;
}

const struct source *source_archive_take(struct source_archive *archive, const char *request)
{
    VECTOR_EACH (entry, &archive->entries) {
        if (!entry->was_taken && strcmp(entry->request, request) == 0) {
            entry->was_taken = true;
            return entry->source;
        }
    }
    return NULL;
}
