#include "symbol/debug_files.h"

#include "base/file.h"
#include "base/reader.h"
#include "base/text.h"

#include <zlib.h>

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

static const size_t LINK_LIMIT = 8 * KIB;
static const size_t CHECKSUM_STEP = 128 * KIB;
static const uint64_t CHECKSUM_LIMIT = (uint64_t)4096 * MIB;

/* One search in progress. Once it has a result, further attempts do nothing. */
struct hunt {
    const struct debug_search *search;
    debug_file_check *check;
    void *context;
    struct elf_file *found;
    char *found_at;
};

/* What proves that a file belongs to the build. */
struct proof {
    const uint8_t *build_id;
    size_t build_id_size;
    bool has_checksum;
    uint32_t checksum;
};

void debug_dirs_init(struct debug_dirs *dirs, const char *const *paths, size_t count)
{
    *dirs = (struct debug_dirs){0};
    for (size_t i = 0; i <= count; i++) {
        struct file_view *view = file_view_at(i < count ? paths[i] : SYSTEM_DEBUG_DIR);

        if (view)
            VECTOR_PUSH(&dirs->views, view);
    }
}

void debug_dirs_deinit(struct debug_dirs *dirs)
{
    VECTOR_EACH (view, &dirs->views)
        file_view_release(*view);
    VECTOR_FREE(&dirs->views);
}

static bool has_checksum(const struct elf_file *file, uint32_t expected)
{
    SCOPED_BUFFER(bytes);
    uLong checksum = 0;

    if (file->size > CHECKSUM_LIMIT)
        return false;
    for (uint64_t offset = 0; offset < file->size; offset += bytes.size) {
        uint64_t left = file->size - offset;

        if (!elf_file_load(file, offset, left < CHECKSUM_STEP ? left : CHECKSUM_STEP, &bytes))
            return false;
        checksum = crc32(checksum, bytes.data, (uInt)bytes.size);
    }
    return checksum == expected;
}

static bool is_proven(void *context, struct elf_file *file)
{
    const struct proof *proof = context;

    /* A link may lead back to the stripped object itself. */
    if (!elf_file_section(file, ".symtab") && !elf_file_section(file, ".debug_info") &&
        !elf_file_section(file, ".zdebug_info") && !elf_file_section(file, ".debug_str"))
        return false;
    if (proof->build_id_size && file->build_id_size)
        return file->build_id_size == proof->build_id_size &&
               memcmp(file->build_id, proof->build_id, file->build_id_size) == 0;
    return proof->has_checksum && has_checksum(file, proof->checksum);
}

PRINTF_LIKE(3, 4)
static void try_path(struct hunt *hunt, const struct file_view *view, const char *format, ...)
{
    SCOPED_BUFFER(path);
    struct elf_file *file;
    va_list arguments;

    if (hunt->found || !view)
        return;
    va_start(arguments, format);
    buffer_vprintf(&path, format, arguments);
    va_end(arguments);

    int fd = file_view_open(view, buffer_string(&path), FOLLOW_LINKS);

    if (fd < 0 || failed(elf_file_open(fd, &file)))
        return;
    if (!hunt->check(hunt->context, file)) {
        elf_file_release(file);
        return;
    }
    hunt->found = file;
    hunt->found_at = buffer_take_string(&path);
}

/* `path` is below a debug directory: the process's, then each of ours. */
static void try_debug_dirs(struct hunt *hunt, const char *path)
{
    try_path(hunt, hunt->search->view, SYSTEM_DEBUG_DIR "/%s", path);
    VECTOR_EACH (view, &hunt->search->dirs->views)
        try_path(hunt, *view, "/%s", path);
}

static void try_build_id(struct hunt *hunt, const struct proof *proof)
{
    SCOPED_BUFFER(path);

    if (proof->build_id_size < 2)
        return;
    buffer_printf(&path, ".build-id/%02x/", proof->build_id[0]);
    buffer_append_hex(&path, proof->build_id + 1, proof->build_id_size - 1);
    buffer_append_string(&path, ".debug");
    try_debug_dirs(hunt, buffer_string(&path));
}

/* With its final slash, if it has one. */
static char *directory_of(const char *path)
{
    return xasprintf("%.*s", (int)(path_basename(path) - path), path);
}

static void try_name(struct hunt *hunt, const char *name)
{
    SCOPED_FREE char *directory = directory_of(hunt->search->path);
    SCOPED_FREE char *beside = xasprintf("%s%s", directory, name);

    try_path(hunt, hunt->search->view, "%s", beside);
    try_path(hunt, hunt->search->view, "%s.debug/%s", directory, name);
    try_debug_dirs(hunt, beside);
    try_debug_dirs(hunt, name);
}

static bool load_link(const struct elf_file *file, const char *name, struct buffer *bytes,
                      struct reader *reader)
{
    const struct elf_section *section = elf_file_section(file, name);

    if (!section || section->size > LINK_LIMIT ||
        !elf_file_load(file, section->offset, section->size, bytes))
        return false;
    *reader = reader_of(bytes->data, bytes->size, file->big_endian);
    return true;
}

struct elf_file *debug_file_find(const struct debug_search *search, const struct elf_file *object,
                                 char **found_at)
{
    SCOPED_BUFFER(link);
    struct proof proof = {.build_id = object->build_id, .build_id_size = object->build_id_size};
    struct hunt hunt = {.search = search, .check = is_proven, .context = &proof};
    struct reader reader;

    try_build_id(&hunt, &proof);
    if (!hunt.found && load_link(object, ".gnu_debuglink", &link, &reader)) {
        const char *name = reader_string(&reader);

        reader_bytes(&reader, -reader_position(&reader) % 4);
        proof.checksum = reader_u32(&reader);
        proof.has_checksum = !reader.failed;
        try_name(&hunt, path_basename(name));
    } else if (!hunt.found && proof.build_id_size) {
        SCOPED_FREE char *usual_name = xasprintf("%s.debug", path_basename(search->path));

        try_name(&hunt, usual_name);
    }
    *found_at = hunt.found_at;
    return hunt.found;
}

static struct elf_file *fetch(struct debug_search *search, const struct proof *proof,
                              const char *name)
{
    struct debug_source *source = search->dirs->source;
    SCOPED_BUFFER(build_id);
    struct elf_file *file;

    if (!source)
        return NULL;
    buffer_append_hex(&build_id, proof->build_id, proof->build_id_size);

    int fd = source->open(source, buffer_string(&build_id), name, search->dirs->patience,
                          &search->ticket);

    return fd < 0 || failed(elf_file_open(fd, &file)) ? NULL : file;
}

struct elf_file *debug_file_fetch(struct debug_search *search, const struct elf_file *object,
                                  char **found_at)
{
    struct proof proof = {.build_id = object->build_id, .build_id_size = object->build_id_size};
    struct elf_file *file = fetch(search, &proof, search->path);

    /* Links in it are followed as if it lay beside the object. */
    *found_at = file ? xstrdup(search->path) : NULL;
    return file;
}

struct elf_file *debug_file_find_shared(struct debug_search *search, const struct elf_file *file,
                                        const char *found_at)
{
    SCOPED_BUFFER(link);
    SCOPED_FREE char *directory = directory_of(found_at);
    struct reader reader;

    if (!load_link(file, ".gnu_debugaltlink", &link, &reader))
        return NULL;

    const char *path = reader_string(&reader);
    const char *in_dwz_dir = strstr(path, ".dwz/");
    struct proof proof = {.build_id = reader.at, .build_id_size = reader_left(&reader)};
    struct hunt hunt = {.search = search, .check = is_proven, .context = &proof};

    try_path(&hunt, search->view, "%s%s", path[0] == '/' ? "" : directory, path);
    if (in_dwz_dir)
        try_debug_dirs(&hunt, in_dwz_dir);
    try_build_id(&hunt, &proof);
    try_name(&hunt, path_basename(path));
    free(hunt.found_at);
    return hunt.found ? hunt.found : fetch(search, &proof, path);
}

struct elf_file *debug_file_find_split(const struct debug_search *search, const char *path,
                                       debug_file_check *check, void *context)
{
    SCOPED_FREE char *directory = directory_of(search->path);
    struct hunt hunt = {.search = search, .check = check, .context = context};

    try_path(&hunt, search->view, "%s%s", path[0] == '/' ? "" : directory, path);
    try_name(&hunt, path_basename(path));
    free(hunt.found_at);
    return hunt.found;
}
