#include "mcp/export_folder.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <string.h>

void export_place_deinit(struct export_place *place)
{
    fd_close(&place->folder_fd);
    free(place->path);
}

/* One name at a time, in case a folder has become a link since its path was checked. */
static struct error *open_below(const char *root, const char *below, int *fd)
{
    SCOPED_FREE char *names = xstrdup(below);

    *fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    for (char *rest = names, *name; *fd >= 0 && (name = strtok_r(rest, "/", &rest));) {
        SCOPED_FD outer = *fd;

        *fd = openat(outer, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    return *fd < 0 ? error_system(errno, "cannot open %s%s", root, below) : NULL;
}

struct error *export_place_find(struct export_place *place, const char *root, const char *wanted)
{
    const char *top = strcmp(root, "/") == 0 ? "" : root;
    SCOPED_FREE char *whole = *wanted == '/' ? xstrdup(wanted) : xasprintf("%s/%s", top, wanted);
    const char *name = path_basename(whole);
    SCOPED_FREE char *folder = xasprintf("%.*s", (int)(name - whole), whole);
    SCOPED_FREE char *real = realpath(folder, NULL);

    if (!real)
        return error_hint(error_system(errno, "cannot write in %s", folder),
                          "a file in %s, or in a folder that exists below it", root);
    if (!text_starts_with(real, top) || (real[strlen(top)] && real[strlen(top)] != '/'))
        return error_hint(error_usage("%s is outside the folder for exports, %s", wanted, root),
                          "a plain file name; 'hotline mcp --export-dir DIR' sets the folder");

    const char *below = real + strlen(top);

    if (!*name || *name == '.' || strstr(below, "/."))
        return error_usage("%s is hidden, or is no file's name", wanted);
    place->path = xasprintf("%s/%s", strcmp(real, "/") == 0 ? "" : real, name);
    return open_below(root, below, &place->folder_fd);
}

struct error *export_place_write(const struct export_place *place, const struct buffer *content)
{
    const char *name = path_basename(place->path);
    SCOPED_FD fd = openat(place->folder_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

    if (fd < 0 && errno == EEXIST)
        return error_hint(error_new("%s exists, and an export replaces nothing", place->path),
                          "another out_path");
    if (fd >= 0 && fd_write_all(fd, content->data, content->size))
        return NULL;

    struct error *error = error_system(errno, "cannot write %s", place->path);

    if (fd >= 0)
        unlinkat(place->folder_fd, name, 0);
    return error;
}
