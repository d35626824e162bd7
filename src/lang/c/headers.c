#include "lang/c/headers.h"

#include "base/file.h"
#include "base/file_view.h"
#include "base/hash.h"
#include "base/text.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#define HEADER_SIZE_LIMIT (16 * MIB)

void c_headers_deinit(struct c_headers *headers)
{
    VECTOR_FREE(&headers->folders);
    map_deinit(&headers->sources);
}

static void add_folder(struct c_headers *headers, const char *path, enum c_origin origin)
{
    VECTOR_PUSH(&headers->folders, (struct c_folder){path, origin});
}

static void add_folders_of(struct c_headers *headers, const char *variable)
{
    for (const char *at = getenv(variable); at && *at; at += *at == ':') {
        size_t length = strcspn(at, ":");

        add_folder(headers, length ? arena_strndup(headers->unit->arena, at, length) : ".",
                   C_FROM_OWN_HEADER);
        at += length;
    }
}

static void list_folders(struct c_headers *headers)
{
    const struct c_options *options = &headers->unit->options;
    struct utsname system;

    for (size_t i = 0; i < options->include_folder_count; i++)
        add_folder(headers, options->include_folders[i], C_FROM_OWN_HEADER);
    add_folders_of(headers, "CPATH");
    add_folders_of(headers, "C_INCLUDE_PATH");
    add_folder(headers, NULL, C_FROM_SYSTEM);
    add_folder(headers, "/usr/local/include", C_FROM_SYSTEM);
    if (!uname(&system))
        add_folder(headers,
                   arena_printf(headers->unit->arena, "/usr/include/%s-linux-gnu", system.machine),
                   C_FROM_SYSTEM);
    add_folder(headers, "/usr/include", C_FROM_SYSTEM);
}

static const struct source *load_builtin(struct c_headers *headers, const char *name)
{
    const char *text = c_builtin_header(name);

    if (!text)
        return NULL;
    return ARENA_NEW(headers->unit->arena, struct source,
                     arena_printf(headers->unit->arena, "<built-in %s>", name), text, strlen(text));
}

static const struct source *read_file(struct c_headers *headers, const char *path,
                                      const struct c_inclusion *inclusion)
{
    SCOPED_FD fd = open_regular_file(path);
    SCOPED_BUFFER(text);
    struct stat status;

    if (fd < 0 || fstat(fd, &status))
        return NULL;

    struct map_entry *entry =
        map_insert(&headers->sources, hash_combine(hash_u64(status.st_dev), status.st_ino) >> 1);

    if (entry->pointer)
        return entry->pointer;
    if (!fd_read_all(fd, HEADER_SIZE_LIMIT, &text)) {
        c_fail(headers->unit, inclusion->place, "cannot read %s: %s", path, strerror(errno));
        return NULL;
    }
    entry->pointer =
        (void *)source_new(headers->unit->arena, path, buffer_string(&text), text.size);
    return entry->pointer;
}

static bool stays_in_folder(const char *name)
{
    return *name != '/' && !strstr(name, "..");
}

static const struct source *load(struct c_headers *headers, const char *folder,
                                 enum c_origin origin, const struct c_inclusion *inclusion)
{
    SCOPED_FREE char *path = xasprintf("%s%s%s", folder, *folder ? "/" : "", inclusion->name);
    struct source_archive *archive = headers->unit->options.archive;

    if (archive && archive->omits_system_headers && origin >= C_FROM_SYSTEM &&
        stays_in_folder(inclusion->name))
        archive = NULL;

    const struct source *source = source_archive_find(archive, path);

    if (source || source_archive_is_sealed(archive))
        return source;
    source = read_file(headers, path, inclusion);
    if (source && archive)
        source_archive_add(archive, arena_strdup(headers->unit->arena, path), source);
    return source;
}

static const struct source *load_beside(struct c_headers *headers,
                                        const struct c_inclusion *inclusion)
{
    const char *from =
        inclusion->from.source && *inclusion->name != '/' ? inclusion->from.source->name : "";
    size_t length = (size_t)(path_basename(from) - from);
    SCOPED_FREE char *folder = xasprintf("%.*s", (int)(length > 1 ? length - 1 : length), from);
    const struct source *source = load(headers, folder, inclusion->from.origin, inclusion);

    /* bpftrace looks in the working directory for a script's headers. */
    if (!source && length && inclusion->from.origin == C_FROM_SCRIPT)
        return load(headers, "", C_FROM_SCRIPT, inclusion);
    return source;
}

bool c_headers_find(struct c_headers *headers, const struct c_inclusion *inclusion,
                    struct c_header *header)
{
    enum c_origin least = inclusion->from.origin ? inclusion->from.origin : C_FROM_OWN_HEADER;

    if (!headers->folders.count)
        list_folders(headers);
    *header = (struct c_header){.origin = least};
    if ((inclusion->is_quoted && !inclusion->is_next) || *inclusion->name == '/')
        header->source = load_beside(headers, inclusion);
    for (size_t i = inclusion->is_next ? inclusion->from.next_folder : 0;
         !header->source && i < headers->folders.count; i++) {
        const struct c_folder *folder = &headers->folders.items[i];

        header->source = folder->path ? load(headers, folder->path, folder->origin, inclusion)
                                      : load_builtin(headers, inclusion->name);
        header->origin = folder->origin > least ? folder->origin : least;
        header->next_folder = i + 1;
    }
    return header->source;
}

static bool is_kernel_header(const char *name)
{
    static const char *const starts[] = {
        "acpi/",  "asm/",   "asm-generic/", "crypto/", "drm/",      "keys/",
        "kvm/",   "linux/", "media/",       "net/",    "rdma/",     "scsi/",
        "sound/", "trace/", "uapi/",        "video/",  "vmlinux.h", "xen/",
    };

    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_starts_with(name, starts[i]))
            return true;
    return false;
}

/* Scripts include these for their constants, which must work where no headers are installed. */
static bool is_header_of_constants(const char *name)
{
    static const char *const names[] = {"errno.h",    "fcntl.h",      "netinet/in.h", "signal.h",
                                        "sys/mman.h", "sys/socket.h", "sys/stat.h"};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!strcmp(name, names[i]))
            return true;
    return false;
}

static void fail_missing(struct c_unit *unit, const struct c_inclusion *inclusion)
{
    if (!unit->error)
        unit->error =
            error_hint(error_at(c_span(inclusion->place), "'%s' file not found", inclusion->name),
                       "install the package that has it, or name its folder with -I");
}

bool c_headers_require(struct c_headers *headers, const struct c_inclusion *inclusion,
                       struct c_header *header)
{
    struct c_unit *unit = headers->unit;
    struct c_inclusion exported = *inclusion;
    bool is_kernel = is_kernel_header(inclusion->name);

    exported.name += text_starts_with(exported.name, "uapi/") ? strlen("uapi/") : 0;
    if (c_headers_find(headers, inclusion, header) ||
        (exported.name != inclusion->name && c_headers_find(headers, &exported, header))) {
        /* What libc takes from the kernel's headers, it takes as its own. */
        if (is_kernel && header->origin == C_FROM_SYSTEM && inclusion->from.origin < C_FROM_SYSTEM)
            header->origin = C_FROM_KERNEL;
        unit->has_abi_constants |= header->origin == C_FROM_KERNEL;
        return true;
    }
    if (is_kernel || is_header_of_constants(inclusion->name))
        unit->has_abi_constants = true;
    else
        fail_missing(unit, inclusion);
    return false;
}
