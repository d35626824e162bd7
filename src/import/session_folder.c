#include "import/session_folder.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/file_view.h"
#include "base/text.h"
#include "import/importer.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <math.h>

static const size_t PREVIEW_SIZE = 256 * KIB;
static const uint64_t CHUNK_TEXT_LIMIT = 256 * MIB;
static const size_t NOTICE_LIMIT = 100;

static struct error *read_chunk(struct import *import)
{
    import->drops_modifiers = true;
    input_fill(import->input, PREVIEW_SIZE);

    struct error *error = importer_perf_script.read(import);

    if (import->input->fault)
        import_ends_early(import, "%s", import->input->fault);
    input_close(TAKE(import->input));
    profile_set_property(import->profile, IMPORTED_PROPERTY, importer_perf_script.name);
    return error;
}

struct error *import_chunk(struct chunk_series *series, const void *data, size_t size,
                           struct profile *profile)
{
    SCOPED_FREE char *name = profile->notices.count < NOTICE_LIMIT
                                 ? xasprintf("chunk %" PRIu64, series->count)
                                 : xstrdup("a later chunk");
    struct import import = {
        .input = input_of_memory(data, size, CHUNK_TEXT_LIMIT),
        .name = name,
        .options = &(struct import_options){.keeps_symbol_offsets = true},
        .profile = profile,
        .has_origin = series->has_origin,
        .origin_ns = series->origin_ns,
    };
    struct error *error = read_chunk(&import);

    if (profile->notices.count > 2 * NOTICE_LIMIT)
        profile->notices.count = 2 * NOTICE_LIMIT;
    *series = (struct chunk_series){series->count + 1, import.has_origin, import.origin_ns};
    return error;
}

static int is_chunk(const struct dirent *entry)
{
    const char *name = entry->d_name;

    return text_starts_with(name, "chunk_") &&
           (text_ends_with(name, ".txt") || text_ends_with(name, ".zst") ||
            text_ends_with(name, ".gz"));
}

/* Their numbers have had three digits and five. */
static int compare_chunks(const struct dirent **a, const struct dirent **b)
{
    size_t prefix = strlen("chunk_");

    return COMPARE(strtoull((*a)->d_name + prefix, NULL, 10),
                   strtoull((*b)->d_name + prefix, NULL, 10));
}

struct chunk_list {
    struct dirent **entries;
    int count;
};

static void chunk_list_deinit(struct chunk_list *list)
{
    for (int i = 0; i < list->count; i++)
        free(list->entries[i]);
    free(list->entries);
}

static struct chunk_list list_chunks(const char *path)
{
    struct chunk_list list = {0};

    list.count = scandir(path, &list.entries, is_chunk, compare_chunks);
    return list;
}

bool session_folder_has_chunks(const char *path)
{
    CLEANUP(chunk_list_deinit) struct chunk_list list = list_chunks(path);

    return list.count > 0;
}

static json_t *load_json(const char *folder, const char *name)
{
    SCOPED_FREE char *path = xasprintf("%s/%s", folder, name);
    SCOPED_FD fd = open_regular_file(path);
    SCOPED_BUFFER(text);

    if (fd < 0 || !fd_read_all(fd, 64 * MIB, &text))
        return NULL;
    return json_loads(buffer_string(&text), 0, NULL);
}

/* In Unix seconds, or 0. The samples' own times count from the device's boot, which its health
 * tells to the second. Failing that, the session's end is taken to be its last sample. */
static double find_start(const struct import *import, const char *folder)
{
    json_auto_t *metrics = load_json(folder, "metrics.json");
    json_auto_t *metadata = load_json(folder, "metadata.json");
    const json_t *frames = json_object_get(metrics, "system");
    const json_t *last = json_array_get(frames, json_array_size(frames) - 1);
    const char *saved = json_string_value(json_object_get(metadata, "timestamp"));
    double first = json_number_value(json_object_get(json_array_get(frames, 0), "ts"));
    double end = json_number_value(json_object_get(last, "ts"));
    double start = end - json_number_value(json_object_get(last, "uptime_sec")) +
                   (double)import->origin_ns / NS_PER_SECOND;
    struct tm local = {.tm_isdst = -1};

    if (last && start >= first - 2 && start <= end)
        return start;
    if (!last && saved && strptime(saved, "%Y-%m-%dT%H:%M:%S", &local))
        end = (double)mktime(&local);
    return end - (double)import->profile->duration_ns / NS_PER_SECOND;
}

static struct error *read_chunk_file(struct import *import, const char *folder, const char *name)
{
    SCOPED_FREE char *path = xasprintf("%s/%s", folder, name);
    SCOPED_FD regular = open_regular_file(path);

    import->name = name;
    if (regular < 0) {
        import_ends_early(import, "it cannot be read: %s", strerror(errno));
        return NULL;
    }
    TRY(input_open(path, path, (struct import_progress){0}, &import->input));
    return read_chunk(import);
}

struct error *session_folder_read(struct import *import, const char *path)
{
    CLEANUP(chunk_list_deinit) struct chunk_list list = list_chunks(path);
    struct error *error = NULL;

    for (int i = 0; i < list.count && !error; i++)
        error = read_chunk_file(import, path, list.entries[i]->d_name);
    import->name = path;
    import->profile->started_unix_ns =
        (uint64_t)(fmin(fmax(0, find_start(import, path)), 9e9) * NS_PER_SECOND);
    return error;
}
