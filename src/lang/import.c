#include "lang/import.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#define FILE_SIZE_LIMIT (32 * MIB)

void importer_deinit(struct importer *importer)
{
    VECTOR_FREE(&importer->seen);
}

static char *path_beside(const char *neighbour, const char *name)
{
    int length = name[0] == '/' ? 0 : (int)(path_basename(neighbour) - neighbour);

    return xasprintf("%.*s%s", length, neighbour, name);
}

static bool is_first_sight(struct importer *importer, const struct stat *status)
{
    VECTOR_EACH (seen, &importer->seen) {
        if (seen->device == status->st_dev && seen->inode == status->st_ino)
            return false;
    }
    VECTOR_PUSH(&importer->seen, (struct file_identity){status->st_dev, status->st_ino});
    return true;
}

/* Scripts run as root, so they must not take code from where any user could have put it. */
static struct error *check_permissions(const char *path, const struct stat *status)
{
    SCOPED_FREE char *folder = path_beside(path, ".");
    struct stat folder_status;

    if (stat(folder, &folder_status) != 0)
        return error_system(errno, "cannot import %s", path);
    if (!((status->st_mode | folder_status.st_mode) & S_IWOTH))
        return NULL;
    return error_hint(error_new("refusing to import %s: it or its folder has global write "
                                "permissions",
                                path),
                      "move it to a folder of your own, or use chmod o-w");
}

static bool is_bpf_c(const char *path)
{
    return text_ends_with(path, ".bpf.c") || text_ends_with(path, ".bpf.o");
}

static bool is_importable(const char *path)
{
    return text_ends_with(path, ".bt") || text_ends_with(path, ".h");
}

static struct error *refuse_bpf_c(const char *path)
{
    return error_hint(error_new("cannot import %s: BPF C source needs a C compiler, and hotline "
                                "has none",
                                path),
                      "write its functions as macros in a .bt file");
}

static struct error *read_file(struct importer *importer, const char *path, source_list *sources)
{
    SCOPED_BUFFER(text);
    struct stat status;

    if (is_bpf_c(path))
        return refuse_bpf_c(path);
    if (!is_importable(path))
        return error_hint(error_new("unknown import type: %s", path),
                          "import a .bt script, a .h header or a folder");

    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (fd < 0 || fstat(fd, &status) != 0)
        return error_system(errno, "cannot import %s", path);
    if (!S_ISREG(status.st_mode))
        return error_new("cannot import %s: it is not a regular file", path);
    if (!is_first_sight(importer, &status))
        return NULL;
    TRY(check_permissions(path, &status));
    if (!fd_read_all(fd, FILE_SIZE_LIMIT, &text))
        return error_system(errno, "cannot import %s", path);
    VECTOR_PUSH(sources, source_new(importer->arena, path, buffer_string(&text), text.size));
    return NULL;
}

static int is_wanted(const struct dirent *entry)
{
    return entry->d_type != DT_DIR && (is_importable(entry->d_name) || is_bpf_c(entry->d_name));
}

static struct error *read_folder(struct importer *importer, const char *path, source_list *sources)
{
    SCOPED_FREE struct dirent **entries = NULL;
    struct error *error = NULL;
    int count = scandir(path, &entries, is_wanted, alphasort);

    if (count < 0)
        return error_system(errno, "cannot import %s", path);
    for (int i = 0; i < count; i++) {
        SCOPED_FREE char *file = xasprintf("%s/%s", path, entries[i]->d_name);

        if (!error)
            error = read_file(importer, file, sources);
        free(entries[i]);
    }
    return error;
}

static struct error *read_from_disk(struct importer *importer, const struct source *from,
                                    const char *name, source_list *sources)
{
    SCOPED_FREE char *near = path_beside(from->name, name);
    SCOPED_FREE char *far = path_beside(importer->script->name, name);
    struct stat status;

    if (!importer->seen.count && stat(importer->script->name, &status) == 0)
        is_first_sight(importer, &status);

    const char *path = stat(near, &status) == 0 ? near : stat(far, &status) == 0 ? far : NULL;

    if (path && S_ISDIR(status.st_mode)) {
        TRY(check_permissions(path, &status));
        return read_folder(importer, path, sources);
    }
    if (path)
        return read_file(importer, path, sources);
    /* bpftrace's library is built in here, except for the parts that it writes in C. */
    if (!strcmp(name, "stdlib"))
        return NULL;
    if (text_starts_with(name, "stdlib/") || is_bpf_c(name))
        return refuse_bpf_c(name);
    return error_hint(error_system(errno, "cannot import %s", near),
                      "an import's path starts at the folder of the script that has it");
}

struct error *importer_read(struct importer *importer, const struct source *from, const char *name,
                            source_list *sources)
{
    const char *request = arena_printf(importer->arena, "%s imports %s", from->name, name);
    size_t first = sources->count;

    if (source_archive_is_sealed(importer->archive)) {
        if (importer->archive->refuses_imports && strcmp(name, "stdlib") != 0)
            return error_hint(error_new("cannot import %s: this script is not a file", name),
                              "paste its text in, or use `hotline trace`");
        for (const struct source *source;
             (source = source_archive_take(importer->archive, request));)
            VECTOR_PUSH(sources, source);
        return NULL;
    }
    TRY(read_from_disk(importer, from, name, sources));
    for (size_t i = first; i < sources->count; i++)
        source_archive_add(importer->archive, request, sources->items[i]);
    return NULL;
}
