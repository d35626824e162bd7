#include "probe/binaries.h"

#include "arch/registers.h"
#include "base/file.h"
#include "base/text.h"
#include "obj/zip.h"
#include "probe/pattern.h"
#include "sys/host.h"
#include "sys/library_cache.h"
#include "sys/proc.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* The file system as one process sees it. */
struct root {
    uint32_t folder;    /* the process's, in /proc; 0 for ourselves */
    const char *prefix; /* leads there from our own root, and is empty if they are the same */
    struct file_view *view;
};

struct binaries {
    struct root own;
    struct root chosen;
    VECTOR(struct binary *) opened;
};

struct lookup {
    struct machine *machine;
    const struct root *root;
    const char *name;
    struct binary_list *found;
};

void binary_list_deinit(struct binary_list *found)
{
    VECTOR_FREE(&found->list);
}

void binaries_free(struct binaries *binaries)
{
    if (!binaries)
        return;
    VECTOR_EACH (binary, &binaries->opened)
        binary_deinit(*binary);
    VECTOR_FREE(&binaries->opened);
    file_view_release(binaries->own.view);
    file_view_release(binaries->chosen.view);
}

static bool shares_with_us(uint32_t folder, const char *link)
{
    SCOPED_FREE char *our_path = xasprintf("/proc/self/%s", link);
    SCOPED_FREE char *their_path = xasprintf("/proc/%" PRIu32 "/%s", folder, link);
    struct stat ours, theirs;

    return stat(our_path, &ours) != 0 || stat(their_path, &theirs) != 0 ||
           (ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino);
}

static struct root open_root(struct arena *arena, uint32_t folder)
{
    struct root root = {.folder = folder, .prefix = ""};

    if (folder && !(shares_with_us(folder, "ns/mnt") && shares_with_us(folder, "root")))
        root.prefix = arena_printf(arena, "/proc/%" PRIu32 "/root", folder);
    root.view = file_view_at(*root.prefix ? root.prefix : "/");
    return root;
}

static struct error *open_roots(struct machine *machine)
{
    const struct machine_options *options = machine->options;
    struct procfs procfs;
    uint32_t folder = 0;

    if (options->pid && !options->child_program) {
        TRY(procfs_init(&procfs));
        folder = proc_folder(&procfs, (uint32_t)options->pid);
    }
    machine->binaries =
        ARENA_NEW(machine->arena, struct binaries, .own = open_root(machine->arena, 0),
                  .chosen = open_root(machine->arena, folder));
    return NULL;
}

static int open_in_root(const struct root *root, const char *path)
{
    if (!*root->prefix)
        return open_regular_file(path);
    return root->view ? file_view_open(root->view, path, FOLLOW_LINKS) : -1;
}

static char *name_in_root(const struct lookup *lookup, const char *path)
{
    const char *prefix = lookup->root->prefix;

    return arena_printf(lookup->machine->arena, "%s%s%s", prefix,
                        *prefix && *path != '/' ? "/" : "", path);
}

static bool add_if_open(const struct lookup *lookup, const char *name)
{
    VECTOR_EACH (binary, &lookup->machine->binaries->opened) {
        if (strcmp((*binary)->name, name) == 0) {
            VECTOR_PUSH(&lookup->found->list, *binary);
            return true;
        }
    }
    return false;
}

/* Takes `fd` and `elf`. */
static struct binary *add_binary(const struct lookup *lookup, const char *path, int fd,
                                 struct elf_file *elf)
{
    struct machine *machine = lookup->machine;
    SCOPED_FREE char *real_path = *lookup->root->prefix ? NULL : realpath(path, NULL);
    struct binary *binary = ARENA_NEW(
        machine->arena, struct binary, .name = name_in_root(lookup, path), .fd = fd, .elf = elf,
        .arena = machine->arena, .debug_folders = machine->options->debug_folders,
        .debug_source = machine->options->debug_source,
        .search.path = arena_strdup(machine->arena, real_path ? real_path : path));

    if (lookup->root->view)
        binary->search.view = file_view_retain(lookup->root->view);
    VECTOR_PUSH(&machine->binaries->opened, binary);
    VECTOR_PUSH(&lookup->found->list, binary);
    return binary;
}

enum strictness {
    ANY_FILE,
    ANY_ELF,
    NATIVE_ELF
};

/* Takes `fd`, which may be -1. */
static bool add_open_file(const struct lookup *lookup, const char *path, int fd,
                          enum strictness strictness)
{
    SCOPED_FD owned = fd;
    struct elf_file *elf = NULL;

    if (fd < 0)
        return false;
    if (add_if_open(lookup, name_in_root(lookup, path)))
        return true;
    if (failed(elf_file_open(fcntl(fd, F_DUPFD_CLOEXEC, 0), &elf)))
        elf = NULL;
    if (elf && (!elf_file_segment(elf, PT_LOAD) ||
                (strictness == NATIVE_ELF && elf->machine != ARCH_ELF_MACHINE)))
        elf_file_release(TAKE(elf));
    return (elf || strictness == ANY_FILE) && add_binary(lookup, path, fd_take(&owned), elf);
}

static bool add_file(const struct lookup *lookup, const char *path, enum strictness strictness)
{
    return add_open_file(lookup, path, open_in_root(lookup->root, path), strictness);
}

static struct error *add_archive_member(const struct lookup *lookup, const char *member)
{
    SCOPED_FREE char *path = xasprintf("%.*s", (int)(member - lookup->name), lookup->name);
    SCOPED_FD fd = open_in_root(lookup->root, path);
    SCOPED_BUFFER(image);
    struct elf_file *elf;
    uint64_t start, size;

    if (fd < 0 || add_if_open(lookup, name_in_root(lookup, lookup->name)))
        return NULL;
    TRY(zip_find_member(fd, member + strlen("!/"), &start, &size));
    if (start + size > (uint64_t)lseek(fd, 0, SEEK_END))
        return error_new("the archive is cut short");
    image.size = fd_read_at(fd, buffer_reserve(&image, size), size, start);
    TRY(elf_file_from_memory(image.data, image.size, &elf));
    add_binary(lookup, lookup->name, fd_take(&fd), elf)->start = start;
    return NULL;
}

/* libc is libc.so.6 or libc-2.31.so, and libssl.so.3 is itself or libssl.so.3.0.2. */
static bool is_library_named(const char *path, const char *name)
{
    const char *file = path_basename(path);

    if (!text_starts_with(file, name))
        return false;
    file += strlen(name);
    return !*file || text_starts_with(file, ".so") ||
           ((*file == '-' || (*file == '.' && strstr(name, ".so"))) &&
            isdigit((unsigned char)file[1]));
}

static bool has_found_file(const struct binary_list *found, int fd)
{
    struct stat wanted, other;

    VECTOR_EACH (binary, &found->list) {
        if (fstat(fd, &wanted) == 0 && fstat((*binary)->fd, &other) == 0 &&
            wanted.st_dev == other.st_dev && wanted.st_ino == other.st_ino)
            return true;
    }
    return false;
}

/* The mapping leads to the very file, even if that was replaced since. */
static void consider_mapping(void *context, const struct code_range *range)
{
    const struct lookup *lookup = context;

    if (range->path[0] != '/' || !(pattern_matches(lookup->name, range->path) ||
                                   is_library_named(range->path, lookup->name)))
        return;

    SCOPED_FREE char *link = xasprintf("/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64,
                                       lookup->root->folder, range->start, range->end);
    SCOPED_FD fd = open_regular_file(link);

    if (fd < 0)
        fd = open_in_root(lookup->root, range->path);
    if (!has_found_file(lookup->found, fd))
        add_open_file(lookup, range->path, fd_take(&fd), ANY_ELF);
}

static void add_mapped(struct lookup *lookup)
{
    if (lookup->root->folder)
        proc_read_code_ranges(lookup->root->folder, consider_mapping, lookup);
}

static struct error *add_mapped_anywhere(const struct lookup *lookup)
{
    struct procfs procfs;
    SCOPED_TASKS(processes);

    TRY(procfs_init(&procfs));
    proc_list_processes(&procfs, &processes);
    host_raise_file_limit();
    VECTOR_EACH (process, &processes.list) {
        struct root root = open_root(lookup->machine->arena, process->folder);

        add_mapped(&(struct lookup){lookup->machine, &root, lookup->name, lookup->found});
        file_view_release(root.view);
    }
    return NULL;
}

static void add_program(const struct lookup *lookup)
{
    SCOPED_FREE char *link = xasprintf("/proc/%" PRIu32 "/exe", lookup->root->folder);
    char path[PATH_MAX] = "";

    if (readlink(link, path, sizeof(path) - 1) > 0)
        add_open_file(lookup, path, open_regular_file(link), ANY_ELF);
}

static void add_matches(const struct lookup *lookup, const char *pattern,
                        enum strictness strictness)
{
    const char *prefix = lookup->root->prefix;
    glob_t matches;

    if (glob(name_in_root(lookup, pattern), 0, NULL, &matches) != 0)
        return;
    host_raise_file_limit();
    for (size_t i = 0; i < matches.gl_pathc; i++)
        add_file(lookup, matches.gl_pathv[i] + strlen(prefix), strictness);
    globfree(&matches);
}

static bool consider_library(void *context, const char *path)
{
    const struct lookup *lookup = context;

    return is_library_named(path, lookup->name) && add_file(lookup, path, NATIVE_ELF);
}

static void add_library(struct lookup *lookup)
{
    static const char *const FOLDERS_WITHOUT_CACHE[] = {"/lib", "/usr/lib", "/usr/local/lib"};
    SCOPED_FD cache = open_in_root(lookup->root, "/etc/ld.so.cache");

    add_mapped(lookup);
    if (!lookup->found->list.count && cache >= 0)
        library_cache_search(cache, consider_library, lookup);
    for (size_t i = 0; i < COUNT_OF(FOLDERS_WITHOUT_CACHE) && !lookup->found->list.count; i++) {
        SCOPED_FREE char *pattern = xasprintf("%s/%s%s*", FOLDERS_WITHOUT_CACHE[i], lookup->name,
                                              strstr(lookup->name, ".so") ? "" : ".so");

        add_matches(lookup, pattern, NATIVE_ELF);
    }
    if (lookup->found->list.count > 1)
        lookup->found->list.count = 1;
}

/* The process's own PATH if it has its own files, and ours if not. */
static char *read_search_path(const struct root *root)
{
    SCOPED_FREE char *file = xasprintf("/proc/%" PRIu32 "/environ", root->folder);
    SCOPED_FD fd = *root->prefix ? open(file, O_RDONLY | O_CLOEXEC) : -1;
    SCOPED_BUFFER(variables);
    const char *path = getenv("PATH");

    if (fd >= 0 && fd_read_all(fd, 16 * MIB, &variables)) {
        const char *text = buffer_string(&variables);

        for (size_t at = 0; at < variables.size; at += strlen(text + at) + 1) {
            if (text_starts_with(text + at, "PATH="))
                path = text + at + strlen("PATH=");
        }
    }
    return xstrdup(path ? path : "/usr/bin:/bin");
}

static void add_commands(const struct lookup *lookup)
{
    SCOPED_FREE char *folders = read_search_path(lookup->root);

    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        SCOPED_FREE char *path = xasprintf("%s/%s", folder, lookup->name);

        if (pattern_has_wildcard(lookup->name))
            add_matches(lookup, path, ANY_ELF);
        else if (add_file(lookup, path, ANY_ELF))
            return;
    }
}

static struct error *add_named(struct lookup *lookup)
{
    const char *name = lookup->name;
    const char *member = strstr(name, "!/");
    bool is_bare = !strchr(name, '/');

    if (member) {
        struct error *error = add_archive_member(lookup, member);

        return error ? error_context(error, "Cannot probe %s", name) : NULL;
    }
    if (pattern_has_wildcard(name)) {
        add_mapped(lookup);
        if (!lookup->found->list.count)
            add_matches(lookup, name, ANY_ELF);
    } else {
        if (is_bare && text_starts_with(name, "lib"))
            add_library(lookup);
        if (!lookup->found->list.count)
            add_file(lookup, name, lookup->machine->options->allows_unsafe ? ANY_FILE : ANY_ELF);
    }
    if (is_bare && !lookup->found->list.count)
        add_commands(lookup);
    return NULL;
}

static int compare_binaries(const void *a, const void *b)
{
    return strcmp((*(struct binary *const *)a)->name, (*(struct binary *const *)b)->name);
}

static struct error *add_any(struct lookup *lookup)
{
    const char *child_program = lookup->machine->options->child_program;
    bool is_all = strcmp(lookup->name, "*") == 0;

    if (child_program && (is_all || !*lookup->name)) {
        lookup->name = child_program;
    } else if (is_all && !lookup->root->folder) {
        return add_mapped_anywhere(lookup);
    } else if (!*lookup->name) {
        add_program(lookup);
        return NULL;
    }
    TRY(add_named(lookup));
    if (lookup->found->list.count || !*lookup->root->prefix)
        return NULL;
    lookup->root = &lookup->machine->binaries->own;
    return add_named(lookup);
}

struct error *binaries_find(struct machine *machine, const char *name, struct binary_list *found)
{
    if (!machine->binaries)
        TRY(open_roots(machine));
    TRY(add_any(&(struct lookup){machine, &machine->binaries->chosen, name, found}));
    VECTOR_SORT(&found->list, compare_binaries);
    return NULL;
}
