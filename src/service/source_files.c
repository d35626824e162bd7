#include "service/source_files.h"

#include "base/file.h"
#include "base/text.h"
#include "format/wording.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static const size_t SOURCE_SIZE_LIMIT = 16 * MIB;

struct error *repository_check(const struct repository *repository)
{
    const char *name = repository->name;

    if (!name)
        return repository->revision ? error_usage("--rev needs --repo") : NULL;
    for (const char *at = name; *at; at++)
        if (*at <= ' ' || *at > '~')
            return error_usage("--repo has a character that no URL can hold");
    if (!strchr(name, '/'))
        return error_hint(error_usage("--repo '%s' names no repository", name),
                          "--repo ORG/REPO, or its URL");
    return NULL;
}

const char *path_below(const char *path, const char *folder, size_t length)
{
    if (length == 0 || strncmp(path, folder, length) != 0 ||
        (folder[length - 1] != '/' && path[length] != '/'))
        return NULL;
    return path + length + strspn(path + length, "/");
}

/* For a program that was built on this machine, in a checkout that is still there. */
static const char *below_checkout(const char *path)
{
    for (const char *end = strrchr(path, '/'); end && end > path;
         end = memrchr(path, '/', (size_t)(end - path))) {
        SCOPED_FREE char *marker = xasprintf("%.*s/.git", (int)(end - path), path);

        if (access(marker, F_OK) == 0)
            return end + 1;
    }
    return NULL;
}

static bool is_system_object(const char *path)
{
    return text_starts_with(path, "/usr/lib") || text_starts_with(path, "/lib");
}

static const char *path_in_repository(const struct repository *repository,
                                      const struct profile *profile,
                                      const struct location *location)
{
    const char *path = profile_text(profile, location->file);
    uint32_t object = profile->functions.items[location->function].object;
    const char *relative =
        repository->strip ? path_below(path, repository->strip, strlen(repository->strip)) : NULL;

    /* The C library's paths are relative too, but to its own repository. */
    if (relative || is_system_object(profile_text(profile, profile->objects.items[object].path)))
        return relative;
    if (path[0] != '/')
        return path;
    if (repository->strip)
        return NULL;
    relative = below_checkout(path);
    if (!relative && location->relative_part)
        relative = path + strnlen(path, location->relative_part);
    return relative;
}

static void append_repository(struct buffer *url, const char *name)
{
    if (!strstr(name, "://"))
        buffer_append_string(url, strchr(name, '/') == strrchr(name, '/') ||
                                          strcspn(name, ".") > strcspn(name, "/")
                                      ? "https://github.com/"
                                      : "https://");
    buffer_append_string(url, name);
    while (text_ends_with(buffer_string(url), "/"))
        url->size--;
    if (text_ends_with(buffer_string(url), ".git"))
        url->size -= strlen(".git");
}

char *repository_link(const struct repository *repository, const struct profile *profile,
                      uint32_t location)
{
    const struct location *line = &profile->locations.items[location];
    const char *path =
        repository->name && line->line ? path_in_repository(repository, profile, line) : NULL;
    SCOPED_BUFFER(url);

    while (path && text_starts_with(path, "./"))
        path += 2;
    if (!path || !*path || text_starts_with(path, "../") || strstr(path, "/../"))
        return NULL;
    append_repository(&url, repository->name);
    buffer_append_string(&url, "/blob/");
    buffer_append_url_text(&url, repository->revision ? repository->revision : "main");
    buffer_append_byte(&url, '/');
    buffer_append_url_text(&url, path);
    buffer_printf(&url, "#L%u", line->line);
    return buffer_take_string(&url);
}

void source_text_deinit(struct source_text *text)
{
    buffer_deinit(&text->content);
    VECTOR_FREE(&text->lines);
}

static int open_source(const char *path, const struct file_view *view, const char *strip)
{
    const char *stripped = strip ? path_below(path, strip, strlen(strip)) : NULL;
    bool is_in_view = view && path[0] == '/';
    int fd = is_in_view ? file_view_open(view, path, FOLLOW_LINKS) : -1;

    /* What the program's user may not read is not read with our rights either. */
    if (fd < 0 && (!is_in_view || errno == ENOENT))
        fd = open_regular_file(path);
    return fd < 0 && stripped ? open_regular_file(stripped) : fd;
}

bool source_text_read(struct source_text *text, int fd)
{
    if (!fd_read_all(fd, SOURCE_SIZE_LIMIT, &text->content))
        return false;

    char *rest = buffer_string(&text->content);

    if (text_starts_with(rest, "\xef\xbb\xbf"))
        rest += 3;
    for (char *line; rest && *rest && (line = strsep(&rest, "\n"));) {
        if (text_ends_with(line, "\r"))
            line[strlen(line) - 1] = '\0';
        VECTOR_PUSH(&text->lines, line);
    }
    return true;
}

struct error *source_text_load(struct source_text *text, const char *path,
                               const struct file_view *view, const char *strip)
{
    SCOPED_FD fd = open_source(path, view, strip);

    source_text_deinit(text);
    if (fd < 0 && errno == EINVAL)
        return error_new("%s is not a regular file", path);
    if (fd < 0 || !source_text_read(text, fd))
        return error_hint(error_system(errno, "cannot read %s", path),
                          "run hotline in a checkout, with --strip and the folder it was built in");
    return NULL;
}

struct artifact source_artifact(struct source_origin origin)
{
    return (struct artifact){ARTIFACT_SOURCE, object_build_id(origin.profile, origin.object),
                             origin.path};
}

enum source_download source_text_download(struct source_text *text, struct debuginfod *client,
                                          struct source_origin origin, enum patience patience)
{
    uint64_t ticket = 0;
    SCOPED_FD fd = debuginfod_get(client, source_artifact(origin), patience, &ticket);
    CLEANUP(source_text_deinit) struct source_text downloaded = {0};

    if (fd < 0 || !source_text_read(&downloaded, fd))
        return ticket ? SOURCE_IS_COMING : SOURCE_IS_ABSENT;
    source_text_deinit(text);
    *text = downloaded;
    downloaded = (struct source_text){0};
    return SOURCE_IS_HERE;
}

struct error *source_places_check(const struct source_places *places)
{
    for (size_t i = 0; i < places->path_map_count; i++) {
        const char *map = places->path_maps[i];

        if (!strchr(map, '=') || *map == '=')
            return error_usage("--path-map takes FROM=TO, not '%s'", map);
    }
    for (size_t i = 0; i < places->folder_count; i++) {
        struct stat status;
        int number = stat(places->folders[i], &status) != 0 ? errno : 0;

        if (number || !S_ISDIR(status.st_mode))
            return error_system(number ? number : ENOTDIR, "cannot use --source-dir %s",
                                places->folders[i]);
    }
    return NULL;
}

/* NULL unless there is a regular file there. */
static char *existing_file(const char *folder, const char *rest)
{
    bool needs_slash = *folder && *rest && !text_ends_with(folder, "/");
    SCOPED_FREE char *path = xasprintf("%s%s%s", folder, needs_slash ? "/" : "", rest);
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? TAKE(path) : NULL;
}

static char *find_source(const char *path, const struct source_places *places)
{
    char *found = NULL;

    for (size_t i = 0; !found && i < places->path_map_count; i++) {
        const char *map = places->path_maps[i];
        const char *rest = path_below(path, map, strcspn(map, "="));

        found = rest ? existing_file(strchr(map, '=') + 1, rest) : NULL;
    }
    for (const char *end = path; !found && end; end = strchr(end, '/')) {
        end += strspn(end, "/");
        for (size_t i = 0; !found && i < places->folder_count; i++)
            found = existing_file(places->folders[i], end);
    }
    return found ? found : xstrdup(path);
}

struct error *source_text_find(struct source_text *text, const char *path,
                               const struct source_places *places, char **found_at)
{
    *found_at = find_source(path, places);
    return source_text_load(text, *found_at, NULL, NULL);
}
