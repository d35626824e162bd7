#include "api/browse.h"

#include "base/file.h"
#include "base/vector.h"
#include "format/json_values.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum {
    ENTRY_LIMIT = 500
};

static bool is_within(const char *root, const char *path)
{
    size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);

    return strncmp(root, path, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

static char *join_path(const char *folder, const char *name)
{
    return xasprintf("%s/%s", strcmp(folder, "/") == 0 ? "" : folder, name);
}

static char *parent_of(const char *path)
{
    int length = (int)(strrchr(path, '/') - path);

    return xasprintf("%.*s", length ? length : 1, path);
}

/* Whether the nearest folder above `path` that exists is within the root. */
static bool would_be_within(const char *root, const char *path)
{
    SCOPED_FREE char *above = xstrdup(path);
    SCOPED_FREE char *real = NULL;

    for (char *slash; !real && (slash = strrchr(above, '/'));) {
        *slash = '\0';
        real = realpath(*above ? above : "/", NULL);
    }
    return real && is_within(root, real);
}

/* Anything outside gives the root, whether it exists or not, so that nothing is learnt of it. */
static char *choose_folder(const char *root, const char *asked)
{
    SCOPED_FREE char *whole = asked[0] == '/' ? xstrdup(asked) : join_path(root, asked);
    SCOPED_FREE char *real = realpath(whole, NULL);
    struct stat link;

    if (real)
        return is_within(root, real) ? TAKE(real) : xstrdup(root);
    if (lstat(whole, &link) == 0 || strstr(whole, "/..") || !would_be_within(root, whole))
        return xstrdup(root);
    return TAKE(whole);
}

/* Follows no link, as one could have replaced a folder since the path was checked. */
static int open_real_folder(const char *path)
{
    SCOPED_FREE char *copy = xstrdup(path);
    SCOPED_FD fd = open("/", O_PATH | O_CLOEXEC);
    char *rest = copy;

    for (char *name; fd >= 0 && (name = strtok_r(rest, "/", &rest));) {
        SCOPED_FD above = fd_take(&fd);

        fd = openat(above, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    return fd < 0 ? -1 : openat(fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* NULL for a link that leads out of the root, or nowhere. */
static json_t *entry_value(const char *root, const char *folder, const char *name)
{
    SCOPED_FREE char *path = join_path(folder, name);
    SCOPED_FREE char *real = realpath(path, NULL);
    struct stat facts;

    if (!real || !is_within(root, real) || lstat(real, &facts) != 0)
        return NULL;

    json_t *entry = json_pack("{so so sb}", "name", text_value(name), "path", text_value(path),
                              "is_dir", S_ISDIR(facts.st_mode));

    if (!S_ISDIR(facts.st_mode))
        set_member(entry, "size", json_integer(facts.st_size));
    return entry;
}

static int is_listed(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static struct error *refuse_folder(const char *folder, struct reply *reply)
{
    if (errno == EACCES)
        return error_system(errno, "cannot list %s", folder);
    reply->error_code = "not_directory";
    return error_usage("not a directory: %s", folder);
}

static struct error *run_browse(const struct request *request, struct reply *reply)
{
    const char *given_root = request->api->browse_root;
    SCOPED_FREE char *root = given_root ? realpath(given_root, NULL) : NULL;

    if (!root)
        return error_hint(error_system(ENOENT, "cannot find the folder to browse"),
                          "hotline serve --browse-root DIR");

    SCOPED_FREE char *folder = choose_folder(root, request_string(request, "path"));
    SCOPED_FREE char *parent = parent_of(folder);
    SCOPED_FREE struct dirent **names = NULL;
    SCOPED_FD fd = open_real_folder(folder);
    int count = fd < 0 ? -1 : scandirat(fd, ".", &names, is_listed, alphasort);
    int omitted = 0;

    if (count < 0)
        return refuse_folder(folder, reply);
    reply->json = json_pack("{so so}", "path", text_value(folder), "parent", text_value(parent));

    json_t *entries = add_member(reply->json, "entries", json_array());

    for (int i = 0; i < count; i++) {
        if (json_array_size(entries) < ENTRY_LIMIT)
            json_array_append_new(entries, entry_value(root, folder, names[i]->d_name));
        else
            omitted++;
        free(names[i]);
    }
    set_member(reply->json, "root", text_value(root));
    set_member(reply->json, "omitted", json_integer(omitted));
    return NULL;
}

static const struct parameter browse_parameters[] = {
    {"path", PARAMETER_STRING, "A folder. One outside the browse root gives the root.",
     .fallback = "/"},
    {0},
};

const struct operation operation_browse = {
    .name = "browse",
    .method = "GET",
    .path = "/api/browse",
    .summary = "List a folder below the browse root",
    .parameters = {browse_parameters},
    .reply_schema = "BrowseResponse",
    .run = run_browse,
};
