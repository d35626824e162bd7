#include "process/object.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"

#include <inttypes.h>
#include <link.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>

enum {
    UNMAPPED_LIMIT = 128,
    SWEEP_INTERVAL = 32,
    NUMBER_LIMIT = (1 << 24) - 1
};

static const char DELETED[] = " (deleted)";

static struct code_object *new_object(struct object_table *table, const char *path)
{
    struct code_object *object = xcalloc(1, sizeof(*object));

    table->last_number = table->last_number % NUMBER_LIMIT + 1;
    object->references = 1;
    object->number = table->last_number;
    object->state = OBJECT_IS_MISSING;
    object->path = xstrdup(path);
    object->fd = -1;
    if (text_ends_with(path, DELETED))
        object->path[strlen(path) - strlen(DELETED)] = '\0';
    return object;
}

static void adopt_file(struct code_object *object, struct elf_file *file)
{
    object->state = OBJECT_IS_ELF;
    object->file = file;
    free(object->identity);
    object->identity = elf_file_identity(file);
    unwind_source_init(&object->unwind, object->number, file);
}

static bool is_unchanged(const struct code_object *object)
{
    struct stat status;

    return fstat(object->file ? object->file->fd : object->fd, &status) == 0 &&
           (uint64_t)status.st_size == object->size &&
           timespec_to_ns(status.st_mtim) == object->modified_ns;
}

static enum object_state load_recorded(struct code_object *object)
{
    struct elf_file *file = object->finder->find(object->finder->context, object);

    object->state = OBJECT_IS_MISSING;
    if (file)
        adopt_file(object, file);
    return object->state;
}

enum object_state code_object_load(struct code_object *object)
{
    char magic[SELFMAG];
    struct elf_file *file;

    if (object->state != OBJECT_IS_OPEN)
        return object->state;
    if (object->finder)
        return load_recorded(object);
    if (fd_read_at(object->fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) != 0)
        object->state = OBJECT_IS_NOT_ELF;
    else if (!is_unchanged(object) || failed(elf_file_open(fd_take(&object->fd), &file)))
        object->state = OBJECT_IS_MISSING;
    else
        adopt_file(object, file);
    fd_close(&object->fd);
    return object->state;
}

struct code_object *code_object_retain(struct code_object *object)
{
    if (object)
        object->references++;
    return object;
}

void code_object_release(struct code_object *object)
{
    if (!object || --object->references > 0)
        return;
    unwind_source_deinit(&object->unwind);
    elf_file_release(object->file);
    file_view_release(object->view);
    fd_close(&object->fd);
    free(object->identity);
    free(object->path);
    free(object);
}

void object_table_deinit(struct object_table *table)
{
    MAP_EACH (entry, &table->by_file)
        code_object_release(entry->pointer);
    map_deinit(&table->by_file);
    code_object_release(table->vdso);
    *table = (struct object_table){0};
}

/* While we hold a file open, its inode number cannot pass to another. */
static uint64_t key_of(const struct code_range *range)
{
    return hash_bytes(range->path, strlen(range->path),
                      hash_combine(range->device, range->inode)) >>
           1;
}

static void forget(struct object_table *table, uint64_t key)
{
    code_object_release(map_get_pointer(&table->by_file, key));
    map_remove(&table->by_file, key);
}

struct code_object *object_table_find(struct object_table *table, const struct code_range *range)
{
    struct code_object *object = map_get_pointer(&table->by_file, key_of(range));

    if (!object || !is_unchanged(object))
        return NULL;
    object->last_mapped = ++table->clock;
    return code_object_retain(object);
}

static int compare_newest_first(const void *a, const void *b)
{
    const struct code_object *first = ((const struct map_entry *)a)->pointer;
    const struct code_object *second = ((const struct map_entry *)b)->pointer;

    return COMPARE(second->last_mapped, first->last_mapped);
}

static void sweep(struct object_table *table)
{
    SCOPED_VECTOR(struct map_entry) unmapped = {0};

    MAP_EACH (entry, &table->by_file)
        if (((const struct code_object *)entry->pointer)->references == 1)
            VECTOR_PUSH(&unmapped, *entry);
    VECTOR_SORT(&unmapped, compare_newest_first);
    for (size_t i = UNMAPPED_LIMIT; i < unmapped.count; i++)
        forget(table, unmapped.items[i].key);
    table->count_after_sweep = table->by_file.count;
}

void object_table_release_idle(struct object_table *table)
{
    SCOPED_VECTOR(uint64_t) idle = {0};

    MAP_EACH (entry, &table->by_file) {
        const struct code_object *object = entry->pointer;

        if (object->references == 1 && object->last_mapped <= table->clock_at_release)
            VECTOR_PUSH(&idle, entry->key);
    }
    VECTOR_EACH (key, &idle)
        forget(table, *key);
    table->clock_at_release = table->clock;
    table->count_after_sweep = table->by_file.count;
}

static bool is_same_inode(int fd, const struct stat *status, const struct code_range *range)
{
    struct statfs file_system;
    long generation = 0;

    if (fstatfs(fd, &file_system) != 0)
        return false;
    /* These two show `stat` other devices than they show in mappings, and overlayfs may put the
     * layer in the inode's high bits. */
    if (file_system.f_type == OVERLAYFS_SUPER_MAGIC || file_system.f_type == BTRFS_SUPER_MAGIC)
        return (uint32_t)status->st_ino == (uint32_t)range->inode;
    if (status->st_ino != range->inode || status->st_dev != range->device)
        return false;
    /* ext4 gives a deleted file's number to the very next one. */
    return file_system.f_type != EXT4_SUPER_MAGIC || !range->generation ||
           ioctl(fd, FS_IOC_GETVERSION, &generation) != 0 ||
           (uint32_t)generation == (uint32_t)range->generation;
}

/* Takes `fd`, and keeps it if it is the file that was mapped, as it was then. */
static bool try_file(struct code_object *object, int fd, const struct code_range *range,
                     const struct mapper *mapper, struct stat *status)
{
    SCOPED_FD candidate = fd;

    if (candidate < 0 || fstat(candidate, status) != 0 || !is_same_inode(candidate, status, range))
        return false;
    /* A modification time can be set to anything, but the change time cannot. */
    if (mapper->mapped_unix_ns && timespec_to_ns(status->st_mtim) > mapper->mapped_unix_ns &&
        timespec_to_ns(status->st_ctim) > mapper->mapped_unix_ns &&
        timespec_to_ns(status->st_ctim) < clock_now(CLOCK_REALTIME))
        return false;
    object->state = OBJECT_IS_OPEN;
    object->fd = fd_take(&candidate);
    object->size = (uint64_t)status->st_size;
    object->modified_ns = timespec_to_ns(status->st_mtim);
    return true;
}

static bool open_mapped_file(struct code_object *object, const struct code_range *range,
                             const struct mapper *mapper, struct stat *status)
{
    SCOPED_FREE char *mapping = xasprintf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, mapper->folder,
                                          range->start, range->end);
    SCOPED_FREE char *program = xasprintf("/proc/%u/exe", mapper->folder);
    const struct file_view *view = mapper->view;

    /* The links in /proc reach deleted files too, but only while the process lives. */
    return view &&
           (try_file(object, file_view_open(view, object->path, FOLLOW_LINKS), range, mapper,
                     status) ||
            try_file(object, file_view_open_proc_link(view, mapping), range, mapper, status) ||
            try_file(object, file_view_open_proc_link(view, program), range, mapper, status));
}

static struct file_view *view_for_debug_files(const struct mapper *mapper, const struct stat *file)
{
    if (mapper->view && mapper->view_is_inherited && file->st_uid != 0 &&
        file->st_uid != file_view_uid(mapper->view))
        return file_view_as(mapper->view, &(struct credentials){file->st_uid, file->st_gid, 0, 0});
    return file_view_retain(mapper->view);
}

struct code_object *object_table_open(struct object_table *table, const struct code_range *range,
                                      const struct mapper *mapper)
{
    struct code_object *object = new_object(table, range->path);
    struct stat status;

    if (!open_mapped_file(object, range, mapper, &status)) {
        if (text_starts_with(range->path, "/memfd:"))
            object->state = OBJECT_IS_NOT_ELF;
        return object;
    }
    object->view = view_for_debug_files(mapper, &status);
    object->last_mapped = ++table->clock;
    forget(table, key_of(range));
    map_insert(&table->by_file, key_of(range))->pointer = code_object_retain(object);
    if (table->by_file.count >= table->count_after_sweep + SWEEP_INTERVAL)
        sweep(table);
    return object;
}

struct code_object *object_table_recorded(struct object_table *table,
                                          const struct code_range *range,
                                          const struct object_finder *finder)
{
    const char *build_id = range->build_id ? range->build_id : "";
    uint64_t key = hash_bytes(build_id, strlen(build_id), key_of(range)) >> 1;
    struct map_entry *entry = map_insert(&table->by_file, key);

    if (!entry->pointer) {
        struct code_object *object = entry->pointer = new_object(table, range->path);

        object->state = OBJECT_IS_OPEN;
        object->finder = finder;
        object->recorded_inode = range->inode;
        object->identity = xstrdup(build_id);
        object->view = file_view_retain(finder->view);
    }
    return code_object_retain(entry->pointer);
}

struct elf_file *own_vdso_open(void)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const ElfW(Ehdr) *image = (const void *)getauxval(AT_SYSINFO_EHDR);
    struct elf_file *file;

    /* Its section table comes last. */
    if (!image || failed(elf_file_from_memory(
                      image, image->e_shoff + (size_t)image->e_shnum * image->e_shentsize, &file)))
        return NULL;
    return file;
}

struct code_object *object_table_vdso(struct object_table *table)
{
    if (table->vdso)
        return code_object_retain(table->vdso);

    struct elf_file *file = own_vdso_open();

    table->vdso = new_object(table, "[vdso]");
    if (file)
        adopt_file(table->vdso, file);
    return code_object_retain(table->vdso);
}
