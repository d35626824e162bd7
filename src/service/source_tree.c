#include "service/source_tree.h"

#include "base/clock.h"
#include "base/file.h"
#include "service/file_list.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <sys/stat.h>

/* Requests wait this long after the start for the list of files, and then do without. */
static const uint64_t LISTING_WAIT_NS = 2 * NS_PER_SECOND;

struct root {
    char *path; /* with no link in it */
    struct file_view *view;
    char *replaces; /* the start of a path in a profile; "/" for the sysroot; NULL for the folder */
    bool shows_private_files;
};

struct source_tree {
    atomic_uint references;
    VECTOR(struct root) roots; /* those of path maps, the sysroot, and last the folder */

    struct file_list files;
    pthread_t lister;
    bool has_lister;
    atomic_bool is_listed;
    atomic_bool is_closing;
    uint64_t wait_until_ns;
};

/* Compilers leave "." and ".." in paths, through folders that this machine does not have. */
static char *tidy_path(const char *path)
{
    SCOPED_BUFFER(tidy);
    SCOPED_FREE char *copy = xstrdup(path);

    for (char *rest = copy, *part; (part = strsep(&rest, "/\\"));) {
        if (strcmp(part, "..") == 0) {
            while (tidy.size > 0 && tidy.data[--tidy.size] != '/')
                continue;
        } else if (*part && strcmp(part, ".") != 0) {
            buffer_printf(&tidy, "/%s", part);
        }
    }
    return tidy.size ? buffer_take_string(&tidy) : xstrdup("/");
}

/* Takes `replaces`. Sets errno on failure. */
static bool add_root(struct source_tree *tree, const char *path, char *replaces)
{
    struct root root = {realpath(path, NULL), .replaces = replaces};

    root.view = root.path ? file_view_at(root.path) : NULL;
    if (root.view) {
        VECTOR_PUSH(&tree->roots, root);
        return true;
    }
    free(root.path);
    free(replaces);
    return false;
}

static bool is_entrusted(const char *const *entrusted, const char *real_path)
{
    for (const char *const *folder = entrusted; folder && *folder; folder++) {
        SCOPED_FREE char *real = realpath(*folder, NULL);

        if (real && (strcmp(real_path, real) == 0 || path_below(real_path, real, strlen(real))))
            return true;
    }
    return !entrusted;
}

static struct error *add_roots(struct source_tree *tree, const struct source_roots *roots)
{
    const char *folder = roots->folder ? roots->folder : ".";

    TRY(source_places_check(&(struct source_places){.path_maps = roots->path_maps,
                                                    .path_map_count = roots->path_map_count}));
    for (size_t i = 0; i < roots->path_map_count; i++) {
        const char *map = roots->path_maps[i], *to = strchr(map, '=') + 1;
        SCOPED_FREE char *from = xasprintf("%.*s", (int)(to - 1 - map), map);

        if (!add_root(tree, *to ? to : folder, tidy_path(from)))
            return error_system(errno, "cannot use --path-map %s", map);
    }
    if (roots->sysroot && !add_root(tree, roots->sysroot, xstrdup("/")))
        return error_system(errno, "cannot use --sysroot %s", roots->sysroot);
    if (!add_root(tree, folder, NULL))
        return error_system(errno, "cannot use --source-dir %s", folder);
    VECTOR_EACH (root, &tree->roots)
        root->shows_private_files = is_entrusted(roots->entrusted, root->path);
    return NULL;
}

static void *list_files(void *context)
{
    struct source_tree *tree = context;

    file_list_read(&tree->files, VECTOR_LAST(&tree->roots).path, &tree->is_closing);
    tree->is_listed = true;
    return NULL;
}

struct error *source_tree_new(const struct source_roots *roots, struct source_tree **made)
{
    struct source_tree *tree = xcalloc(1, sizeof(*tree));

    tree->references = 1;
    tree->wait_until_ns = clock_now(CLOCK_MONOTONIC) + LISTING_WAIT_NS;

    struct error *error = add_roots(tree, roots);

    if (error) {
        source_tree_release(tree);
        return error;
    }
    tree->has_lister = pthread_create(&tree->lister, NULL, list_files, tree) == 0;
    if (!tree->has_lister)
        list_files(tree);
    *made = tree;
    return NULL;
}

struct source_tree *source_tree_retain(struct source_tree *tree)
{
    tree->references++;
    return tree;
}

void source_tree_release(struct source_tree *tree)
{
    if (!tree || --tree->references > 0)
        return;
    tree->is_closing = true;
    if (tree->has_lister)
        pthread_join(tree->lister, NULL);
    file_list_deinit(&tree->files);
    VECTOR_EACH (root, &tree->roots) {
        free(root->path);
        free(root->replaces);
        file_view_release(root->view);
    }
    VECTOR_FREE(&tree->roots);
    free(tree);
}

size_t source_tree_file_count(struct source_tree *tree, bool *is_ready)
{
    *is_ready = tree->is_listed;
    return *is_ready ? tree->files.paths.count : 0;
}

static bool await_listing(const struct source_tree *tree)
{
    while (!tree->is_listed && clock_now(CLOCK_MONOTONIC) < tree->wait_until_ns)
        nanosleep(&(struct timespec){.tv_nsec = 2 * NS_PER_MS}, NULL);
    return tree->is_listed;
}

static bool is_public(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && (status.st_mode & S_IROTH);
}

/* The one place that opens a file. Links are resolved first, and the result is opened through its
 * root's view, so one that is swapped in meanwhile does not lead out either. */
static int open_within_roots(const struct source_tree *tree, const char *folder, const char *rest,
                             char **found_at)
{
    SCOPED_FREE char *path = xasprintf("%s/%s", folder, rest);
    SCOPED_FREE char *real_path = realpath(path, NULL);

    VECTOR_EACH (root, &tree->roots) {
        const char *inner =
            real_path ? path_below(real_path, root->path, strlen(root->path)) : NULL;
        bool is_shown = inner && inner[0] != '.' && !strstr(inner, "/.");
        SCOPED_FD fd = is_shown ? file_view_open(root->view, inner, REFUSE_FINAL_LINK) : -1;

        if (fd >= 0 && (root->shows_private_files || is_public(fd))) {
            *found_at = TAKE(real_path);
            return fd_take(&fd);
        }
    }
    return -1;
}

/* How many bytes at the end of `path`, in whole parts, `listed` ends with too. */
static size_t shared_end(const char *path, const char *listed)
{
    const char *end = path + strlen(path), *at = end, *other = listed + strlen(listed);
    size_t shared = 0;

    while (at > path && other > listed && *--at == *--other)
        if (at > path && at[-1] == '/' && (other == listed || other[-1] == '/'))
            shared = (size_t)(end - at);
    return shared;
}

/* NULL when several fit as well: no source is better than another file's. */
static const char *best_listed(const struct source_tree *tree, const char *path, size_t *shared)
{
    const char *best = NULL;
    size_t first = 0;
    size_t count =
        await_listing(tree) ? file_list_find(&tree->files, path_basename(path), &first) : 0;

    *shared = 0;
    for (size_t i = first; i < first + count; i++) {
        size_t length = shared_end(path, tree->files.paths.items[i]);

        if (length >= *shared)
            best = length > *shared ? tree->files.paths.items[i] : NULL;
        *shared = length > *shared ? length : *shared;
    }
    return best;
}

/* Ends of the path are tried directly too, for files that are newer than the list. */
static int open_by_end(const struct source_tree *tree, const char *path, char **found_at)
{
    const char *folder = VECTOR_LAST(&tree->roots).path;
    size_t shared;
    const char *listed = best_listed(tree, path, &shared);
    int fd = -1;

    for (const char *slash = path; fd < 0 && slash && strlen(slash) > shared;
         slash = strchr(slash + 1, '/'))
        fd = open_within_roots(tree, folder, slash + 1, found_at);
    return fd < 0 && listed ? open_within_roots(tree, folder, listed, found_at) : fd;
}

static int open_source(const struct source_tree *tree, const char *given, char **found_at)
{
    if (strlen(given) >= PATH_MAX)
        return -1;

    SCOPED_FREE char *path = tidy_path(given);
    int fd = -1;

    VECTOR_EACH (root, &tree->roots) {
        const char *rest =
            root->replaces ? path_below(path, root->replaces, strlen(root->replaces)) : NULL;

        if (fd < 0 && rest)
            fd = open_within_roots(tree, root->path, rest, found_at);
    }
    if (fd < 0 && given[0] == '/')
        fd = open_within_roots(tree, "", path + 1, found_at);
    return fd < 0 ? open_by_end(tree, path, found_at) : fd;
}

bool source_tree_has(struct source_tree *tree, const char *path)
{
    SCOPED_FREE char *found_at = NULL;
    SCOPED_FD fd = open_source(tree, path, &found_at);

    return fd >= 0;
}

struct error *source_tree_load(struct source_tree *tree, const char *path, struct source_text *text,
                               char **found_at)
{
    *found_at = NULL;

    SCOPED_FD fd = open_source(tree, path, found_at);

    source_text_deinit(text);
    if (fd < 0)
        return error_hint(error_system(ENOENT, "cannot find %s below the source folder", path),
                          "give --source-dir, or --path-map with the folder it was built in");
    return source_text_read(text, fd) ? NULL : error_system(errno, "cannot read %s", *found_at);
}
