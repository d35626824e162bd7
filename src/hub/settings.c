#include "hub/settings.h"

#include "format/json_values.h"
#include "hub/devices.h"
#include "hub/parts.h"

#include <ctype.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PATH_MAP_LIMIT = 256
};

struct choices {
    struct naming_options naming;
    struct source_roots roots;
    struct renamer *renamer;
    struct source_tree *sources;
    uint64_t version;
};

struct hub_settings {
    pthread_mutex_t change_lock; /* held for all of a change */
    struct arena texts;          /* of all choices so far, so that a copy of them stays good */

    pthread_mutex_t lock;
    struct choices now;
};

/* NULL for none. */
static const char *keep_path(struct arena *texts, const char *path)
{
    if (!path || !*path)
        return NULL;

    SCOPED_FREE char *here = *path == '/' ? NULL : getcwd(NULL, 0);

    if (!here)
        return arena_strdup(texts, path);
    return strcmp(path, ".") == 0 ? arena_strdup(texts, here)
                                  : arena_printf(texts, "%s/%s", here, path);
}

static const char *const *keep_list(struct arena *texts, const char *const *items, size_t count)
{
    const char **kept = arena_alloc(texts, (count + 1) * sizeof(*kept));

    for (size_t i = 0; i < count; i++)
        kept[i] = arena_strdup(texts, items[i]);
    return kept;
}

static void release_choices(struct choices *choices)
{
    renamer_release(TAKE(choices->renamer));
    source_tree_release(TAKE(choices->sources));
}

static struct choices copy_choices(struct hub_settings *settings)
{
    HOLD_MUTEX(&settings->lock);

    renamer_retain(settings->now.renamer);
    source_tree_retain(settings->now.sources);
    return settings->now;
}
#define SCOPED_CHOICES(name, settings) \
    CLEANUP(release_choices) struct choices name = copy_choices(settings)

static struct error *open_choices(struct choices *choices, const struct source_roots *roots)
{
    choices->version++;
    TRY(renamer_new(&choices->naming, &choices->renamer));
    return source_tree_new(roots, &choices->sources);
}

/* Whoever started the server chose these. A client may move the roots anywhere. */
static const char *const *keep_entrusted(struct arena *texts, const struct source_roots *roots,
                                         const char *browse_root)
{
    const char **folders = arena_alloc(texts, (roots->path_map_count + 4) * sizeof(*folders));
    size_t count = 0;

    folders[count++] = roots->folder;
    if (roots->sysroot)
        folders[count++] = roots->sysroot;
    if (browse_root)
        folders[count++] = arena_strdup(texts, browse_root);
    for (size_t i = 0; i < roots->path_map_count; i++) {
        const char *equals = strchr(roots->path_maps[i], '=');

        if (equals)
            folders[count++] = equals + 1;
    }
    folders[count] = NULL;
    return folders;
}

struct error *settings_new(const struct hub_options *options, struct hub_settings **settings)
{
    struct hub_settings *made = *settings = xcalloc(1, sizeof(*made));
    struct naming_options *naming = &made->now.naming;
    struct source_roots *roots = &made->now.roots;
    struct arena *texts = &made->texts;

    pthread_mutex_init(&made->change_lock, NULL);
    pthread_mutex_init(&made->lock, NULL);
    *naming = options->naming;
    naming->binary = keep_path(texts, naming->binary);
    naming->map = keep_path(texts, naming->map);
    naming->places.sysroot = keep_path(texts, naming->places.sysroot);
    naming->places.debug_dirs =
        keep_list(texts, naming->places.debug_dirs, naming->places.debug_dir_count);
    *roots = options->sources;
    roots->folder = keep_path(texts, roots->folder ? roots->folder : ".");
    roots->sysroot = keep_path(texts, roots->sysroot);
    roots->path_maps = keep_list(texts, roots->path_maps, roots->path_map_count);
    roots->entrusted = keep_entrusted(texts, roots, options->browse_root);
    return open_choices(&made->now, roots);
}

void settings_free(struct hub_settings *settings)
{
    if (!settings)
        return;
    release_choices(&settings->now);
    arena_deinit(&settings->texts);
    pthread_mutex_destroy(&settings->change_lock);
    pthread_mutex_destroy(&settings->lock);
    free(settings);
}

struct renamer *settings_get_renamer(struct hub_settings *settings, uint64_t *version)
{
    SCOPED_CHOICES(now, settings);

    *version = now.version | debuginfod_last_ended(now.naming.places.debuginfod) << 32;
    return TAKE(now.renamer);
}

struct debuginfod *hub_debuginfod(struct hub *hub)
{
    HOLD_MUTEX(&hub->settings->lock);

    return hub->settings->now.naming.places.debuginfod;
}

struct source_tree *hub_get_sources(struct hub *hub)
{
    SCOPED_CHOICES(now, hub->settings);

    return TAKE(now.sources);
}

struct error *settings_open_dataset(struct hub_settings *settings, const char *path,
                                    struct dataset **dataset)
{
    SCOPED_CHOICES(now, settings);
    struct import_options options = {.places = now.naming.places, .keeps_symbol_offsets = true};

    return dataset_open(path, &options, dataset);
}

static json_t *path_value(const char *path)
{
    return path ? text_value(path) : json_null();
}

static json_t *path_map_value(const struct source_roots *roots)
{
    json_t *map = roots->path_map_count ? json_object() : json_null();

    for (size_t i = 0; i < roots->path_map_count; i++) {
        const char *rule = roots->path_maps[i];
        size_t length = strcspn(rule, "=");

        json_object_setn_new(map, rule, length, text_value(rule + length + (rule[length] != '\0')));
    }
    return map;
}

json_t *hub_get_settings(struct hub *hub)
{
    SCOPED_CHOICES(now, hub->settings);

    return json_pack("{so so so sn sn so sb}", "binary", path_value(now.naming.binary),
                     "source_dir", path_value(now.roots.folder), "path_map",
                     path_map_value(&now.roots), "addr2line", "readelf", "sysroot",
                     path_value(now.naming.places.sysroot), "inline", !now.naming.omits_inlining);
}

/* `text` is NULL to leave the path as it is, and blank to clear it. */
static struct error *change_path(struct arena *texts, const char *text, mode_t kind,
                                 const char **path)
{
    struct stat status;

    if (!text)
        return NULL;

    SCOPED_FREE char *trimmed = xstrdup(text + strspn(text, " \t\r\n"));

    for (size_t length = strlen(trimmed); length && isspace((unsigned char)trimmed[length - 1]);)
        trimmed[--length] = '\0';
    if (*trimmed && (stat(trimmed, &status) != 0 || (status.st_mode & S_IFMT) != kind))
        return error_usage("%s not found: %s", kind == S_IFDIR ? "directory" : "file", trimmed);
    *path = keep_path(texts, trimmed);
    return NULL;
}

static struct error *change_path_maps(struct arena *texts, json_t *map, struct source_roots *roots)
{
    const char *from;
    json_t *to;

    if (!json_is_object(map))
        return NULL;
    if (json_object_size(map) > PATH_MAP_LIMIT)
        return error_usage("path_map has more than %d entries", PATH_MAP_LIMIT);

    const char **rules = arena_alloc(texts, (json_object_size(map) + 1) * sizeof(*rules));

    roots->path_maps = rules;
    roots->path_map_count = 0;
    json_object_foreach(map, from, to)
    {
        if (!json_is_string(to) || strchr(from, '='))
            return error_usage("path_map: %s must hold no '=', and lead to a string", from);
        rules[roots->path_map_count++] = arena_printf(texts, "%s=%s", from, json_string_value(to));
    }
    return NULL;
}

/* PerfLens's clients may send a map that leads to no folder. It is listed, and finds nothing. */
static struct source_roots without_dead_ends(struct arena *texts, struct source_roots roots)
{
    const char **rules = arena_alloc(texts, (roots.path_map_count + 1) * sizeof(*rules));
    size_t count = 0;

    for (size_t i = 0; i < roots.path_map_count; i++) {
        const char *equals = strchr(roots.path_maps[i], '=');

        if (!equals || access(equals + 1, F_OK) == 0)
            rules[count++] = roots.path_maps[i];
    }
    roots.path_maps = rules;
    roots.path_map_count = count;
    return roots;
}

static struct error *change_choices(struct arena *texts, json_t *changes, struct choices *next)
{
    const char *sysroot = member_text(changes, "sysroot");

    TRY(change_path(texts, member_text(changes, "binary"), S_IFREG, &next->naming.binary));
    TRY(change_path(texts, member_text(changes, "source_dir"), S_IFDIR, &next->roots.folder));
    if (!next->roots.folder)
        return error_usage("source_dir required");
    TRY(change_path(texts, sysroot, S_IFDIR, &next->naming.places.sysroot));
    if (sysroot)
        next->roots.sysroot = next->naming.places.sysroot;
    TRY(change_path_maps(texts, json_object_get(changes, "path_map"), &next->roots));

    struct source_roots roots = without_dead_ends(texts, next->roots);

    return open_choices(next, &roots);
}

static struct error *apply_changes(struct hub_settings *settings, json_t *changes)
{
    HOLD_MUTEX(&settings->change_lock);
    SCOPED_CHOICES(next, settings);

    release_choices(&next);
    TRY(change_choices(&settings->texts, changes, &next));
    pthread_mutex_lock(&settings->lock);

    struct choices old = settings->now;

    settings->now = next;
    next = old;
    pthread_mutex_unlock(&settings->lock);
    return NULL;
}

struct error *hub_change_settings(struct hub *hub, json_t *changes)
{
    struct error *error = apply_changes(hub->settings, changes);

    if (error)
        return error_numbered(EINVAL, error);
    /* Clients then ask for their views again, which names what was captured. */
    devices_announce_all(hub, &hub->listener);
    return NULL;
}

json_t *hub_get_index(struct hub *hub)
{
    SCOPED_CHOICES(now, hub->settings);
    const struct binary_index *index = renamer_binary_index(now.renamer);
    json_t *files = json_array();
    bool is_ready;
    size_t listed = source_tree_file_count(now.sources, &is_ready);
    size_t found = 0;

    for (size_t i = 0; index && i < index->file_count; i++) {
        found += is_ready && source_tree_has(now.sources, index->files[i]);
        json_array_append_new(files, text_value(index->files[i]));
    }
    return json_pack("{sb so so sb so so}", "indexing", !index || !is_ready, "symbols_loaded",
                     count_value(index ? index->symbol_count : 0), "source_files_found",
                     count_value(found), "source_index_ready", is_ready, "source_index_files",
                     count_value(listed), "dwarf_source_files", files);
}
