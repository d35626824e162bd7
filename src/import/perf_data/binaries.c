#include "import/perf_data/binaries.h"

#include "base/file.h"
#include "base/text.h"
#include "debuginfod/client.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/utsname.h>

/* The search for one object. */
struct search {
    const struct binaries *binaries;
    const struct code_object *object;
    const char *build_id; /* empty when none was recorded */
    struct elf_file *found;
    char *mismatch; /* the first, which is news only if nothing better turns up */
};

/* Takes `file`. */
static void consider(struct search *search, struct elf_file *file, const char *shown_path)
{
    const char *wanted = search->build_id;
    SCOPED_FREE char *identity = elf_file_identity(file);

    if (!*wanted || build_id_matches(wanted, identity)) {
        search->found = file;
        return;
    }
    if (!search->mismatch)
        search->mismatch =
            xasprintf("%s was not used: it does not match the recorded build id (%s, not %s)",
                      shown_path, file->build_id_size ? identity : "none", wanted);
    elf_file_release(file);
}

static void try_descriptor(struct search *search, int fd, const char *shown_path)
{
    struct elf_file *file;

    if (fd < 0 || failed(elf_file_open(fd, &file)))
        return;
    if (elf_file_has_code(file))
        consider(search, file, shown_path);
    else
        elf_file_release(file);
}

static void try_path(struct search *search, const struct file_place *place, const char *path)
{
    if (search->found)
        return;

    SCOPED_FREE char *shown_path =
        xasprintf("%s%s", place->path, path + text_ends_with(place->path, "/"));

    try_descriptor(search, file_view_open(place->view, path, FOLLOW_LINKS), shown_path);
}

int binaries_open_cached(const struct binaries *binaries, const char *build_id, const char *name)
{
    if (!binaries->cache.view || strlen(build_id) <= 2)
        return -1;

    SCOPED_FREE char *entry = xasprintf("/.build-id/%.2s/%s", build_id, build_id + 2);
    SCOPED_FREE char *path = xasprintf("%s/%s", entry, name);
    int fd = file_view_open(binaries->cache.view, path, FOLLOW_LINKS);

    /* Before perf 4.8 the entry is the file itself. */
    return fd >= 0 ? fd : file_view_open(binaries->cache.view, entry, FOLLOW_LINKS);
}

static void try_cache(struct search *search, const char *name)
{
    if (!search->found)
        try_descriptor(search, binaries_open_cached(search->binaries, search->build_id, name),
                       "the copy in perf's build-id cache");
}

/* Stacks cannot be walked without the file, so this waits for it. */
static void try_debuginfod(struct search *search)
{
    struct debuginfod *client = search->binaries->run->import->options->places.debuginfod;
    struct artifact binary = {ARTIFACT_EXECUTABLE, search->build_id, search->object->path};

    if (!search->found)
        try_descriptor(search, debuginfod_get(client, binary, WAIT_FULLY, NULL),
                       "the copy from debuginfod");
}

bool binaries_share_release(const struct binaries *binaries)
{
    struct utsname host;

    return !binaries->run->release ||
           (uname(&host) == 0 && strcmp(host.release, binaries->run->release) == 0);
}

static void find_vdso(struct search *search)
{
    struct elf_file *own =
        *search->build_id || binaries_share_release(search->binaries) ? own_vdso_open() : NULL;

    if (own)
        consider(search, own, "this kernel's vDSO");
    try_cache(search, "vdso");
}

/* With no build id to go by, the inode is the only evidence. Overlays change its upper half. */
static void note_if_doubtful(const struct search *search)
{
    const struct code_object *object = search->object;
    struct import *import = search->binaries->run->import;
    struct stat status;

    if (search->found && !*search->build_id && object->recorded_inode &&
        !import->options->places.sysroot && fstat(search->found->fd, &status) == 0 &&
        (uint32_t)status.st_ino != (uint32_t)object->recorded_inode)
        profile_add_noticef(
            import->profile,
            "names in %s may be wrong: it is not the very file that was recorded, and no "
            "build id was; perf record --buildid-mmap records them",
            object->path);
}

static void find_file(struct search *search)
{
    const struct binaries *binaries = search->binaries;
    const char *path = search->object->path;
    SCOPED_FREE char *name = xasprintf("/%s", path_basename(path));

    try_path(search, &binaries->root, path);
    VECTOR_EACH (place, &binaries->debug_dirs) {
        try_path(search, place, path);
        try_path(search, place, name);
    }
    try_cache(search, "elf");
    try_debuginfod(search);
    note_if_doubtful(search);
}

static struct elf_file *find(void *context, const struct code_object *object)
{
    const struct binaries *binaries = context;
    /* In a pipe it may have come after the mapping. */
    const char *told_later =
        *object->identity ? NULL : perf_run_build_id(binaries->run, object->path);
    struct search search = {binaries, object,
                            .build_id = told_later ? told_later : object->identity};

    if (object->path[0] == '/')
        find_file(&search);
    else
        find_vdso(&search);
    if (!search.found && search.mismatch)
        profile_add_noticef(binaries->run->import->profile, "%s", search.mismatch);
    free(search.mismatch);
    return search.found;
}

static struct error *open_place(const char *path, struct file_place *place)
{
    *place = (struct file_place){xstrdup(path), NULL};
    place->view = file_view_at(path);
    return place->view ? NULL : error_system(errno, "cannot look for symbols in %s", path);
}

static void close_place(struct file_place *place)
{
    file_view_release(place->view);
    free(place->path);
}

struct error *binaries_init(struct binaries *binaries, const struct perf_run *run)
{
    const struct symbol_places *places = &run->import->options->places;
    const char *cache = getenv("PERF_BUILDID_DIR");
    const char *home = getenv("HOME");
    SCOPED_FREE char *usual_cache = xasprintf("%s/.debug", home ? home : ".");

    *binaries = (struct binaries){.run = run};
    TRY(open_place(places->sysroot ? places->sysroot : "/", &binaries->root));
    VECTOR_RESIZE(&binaries->debug_dirs, places->debug_dir_count);
    for (size_t i = 0; i < places->debug_dir_count; i++)
        TRY(open_place(places->debug_dirs[i], &binaries->debug_dirs.items[i]));
    error_free(open_place(cache ? cache : usual_cache, &binaries->cache));
    binaries->finder = (struct object_finder){find, binaries, binaries->root.view};
    return NULL;
}

void binaries_deinit(struct binaries *binaries)
{
    close_place(&binaries->root);
    close_place(&binaries->cache);
    VECTOR_EACH (place, &binaries->debug_dirs)
        close_place(place);
    VECTOR_FREE(&binaries->debug_dirs);
}
