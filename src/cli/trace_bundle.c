/* After the binary come terminated strings, and then a trailer. The strings are the arguments, an
 * empty one, the script's name and text, and for each archived source its request, name and text.
 */
#include "cli/trace_bundle.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum {
    BINARY_LIMIT = 1024 * MIB
};

static const char OWN_BINARY[] = "/proc/self/exe";
static const char MAGIC[16] = "hotline script\n";

struct trailer {
    uint64_t size; /* of the strings */
    char magic[sizeof(MAGIC)];
};

/* Returns where the strings start, or the file's size if it has none. */
static uint64_t find_strings(int fd, uint64_t *size)
{
    struct stat status;
    struct trailer trailer;
    uint64_t end = fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;

    *size = 0;
    if (end < sizeof(trailer) ||
        fd_read_at(fd, &trailer, sizeof(trailer), end - sizeof(trailer)) != sizeof(trailer) ||
        memcmp(trailer.magic, MAGIC, sizeof(MAGIC)) != 0 || trailer.size > end - sizeof(trailer))
        return end;
    *size = trailer.size;
    return end - sizeof(trailer) - trailer.size;
}

struct strings {
    char *next, *end;
};

static char *take_string(struct strings *strings)
{
    char *text = strings->next;

    if (text < strings->end)
        strings->next += strlen(text) + 1;
    return text;
}

static const struct source *take_source(struct trace_bundle *bundle, struct strings *strings)
{
    const char *name = take_string(strings), *text = take_string(strings);
    const struct source *known = source_archive_named(&bundle->archive, name);

    return known ? known : source_new(&bundle->arena, name, text, strlen(text));
}

struct error *trace_bundle_read_file(int fd, struct trace_bundle *bundle)
{
    uint64_t size, offset = find_strings(fd, &size);

    if (!size)
        return NULL;

    char *data = arena_alloc(&bundle->arena, size + 1);
    struct strings strings = {data, data + size};

    if (fd_read_at(fd, data, size, offset) != size || data[size - 1] != '\0')
        return error_hint(error_new("the script in this executable is damaged"),
                          "make it again with --aot");
    for (char *argument; *(argument = take_string(&strings));)
        VECTOR_PUSH(&bundle->arguments, argument);
    bundle->script = take_source(bundle, &strings);
    while (strings.next < strings.end) {
        const char *request = take_string(&strings);

        source_archive_add(&bundle->archive, request, take_source(bundle, &strings));
    }
    bundle->archive.is_sealed = true;
    return NULL;
}

struct error *trace_bundle_read(struct trace_bundle *bundle)
{
    SCOPED_FD fd = open(OWN_BINARY, O_RDONLY | O_CLOEXEC);

    return fd < 0 ? NULL : trace_bundle_read_file(fd, bundle);
}

void trace_bundle_deinit(struct trace_bundle *bundle)
{
    VECTOR_FREE(&bundle->arguments);
    source_archive_deinit(&bundle->archive);
    arena_deinit(&bundle->arena);
}

static void add_string(struct buffer *out, const char *prefix, const char *text)
{
    buffer_append_string(out, prefix);
    buffer_append(out, text, strlen(text) + 1);
}

static void add_source(struct buffer *out, const struct source *source)
{
    add_string(out, "", source->name);
    add_string(out, "", source->text);
}

/* Those that decide whether the script compiles. The rest are given when it runs. */
static void add_arguments(struct buffer *out, const struct trace_settings *settings)
{
    if (settings->order.allows_unsafe)
        add_string(out, "--unsafe", "");
    VECTOR_EACH (folder, &settings->order.include_folders.list)
        add_string(out, "-I", **folder ? *folder : ".");
    VECTOR_EACH (header, &settings->order.includes.list)
        add_string(out, "--include=", *header);
    add_string(out, "", "");
}

struct error *trace_bundle_make(const struct trace_settings *settings, const struct source *script,
                                const struct source_archive *archive, struct buffer *out)
{
    SCOPED_FD fd = open(OWN_BINARY, O_RDONLY | O_CLOEXEC);
    struct trailer trailer;

    if (fd < 0 || !fd_read_all(fd, BINARY_LIMIT, out))
        return error_system(errno, "cannot read hotline's own binary");

    size_t start = out->size = find_strings(fd, &trailer.size);

    add_arguments(out, settings);
    add_source(out, script);
    VECTOR_EACH (entry, &archive->entries) {
        add_string(out, "", entry->request);
        add_source(out, entry->source);
    }
    trailer.size = out->size - start;
    memcpy(trailer.magic, MAGIC, sizeof(MAGIC));
    buffer_append(out, &trailer, sizeof(trailer));
    return NULL;
}
