#include "service/symbol_files.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "obj/elf_symbols.h"
#include "symbol/demangle.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

static const size_t FILE_LIMIT = 64;

/* Frames are file offsets, and objcopy's debug files have lost theirs. Linkers put each segment at
 * the first offset, after the one before, that suits its address; this does the same. */
static void infer_offsets(struct elf_file *file)
{
    uint64_t end = 0;
    size_t kept = 0;

    VECTOR_EACH (segment, &file->segments) {
        if (segment->type != PT_LOAD)
            continue;
        segment->offset =
            end + (segment->address - end) % (segment->alignment ? segment->alignment : 1);
        segment->file_size = segment->memory_size;
        end = segment->offset + segment->file_size;
        file->segments.items[kept++] = *segment;
    }
    file->segments.count = kept;
}

static void close_file(struct symbol_file *file)
{
    elf_file_release(file->elf);
    free(file->key);
    free(file->identity);
    free(file->content_identity);
    map_deinit(&file->functions);
}

void symbol_files_deinit(struct symbol_files *files)
{
    VECTOR_EACH (file, &files->open)
        close_file(file);
    VECTOR_FREE(&files->open);
}

static struct symbol_file take_out(struct symbol_files *files, struct symbol_file *place)
{
    struct symbol_file file = *place;

    memmove(place, place + 1, (size_t)(&VECTOR_LAST(&files->open) - place) * sizeof(*place));
    files->open.count--;
    return file;
}

struct error *symbol_files_open(struct symbol_files *files, int given, struct symbol_file **opened)
{
    SCOPED_FD fd = given;
    struct symbol_file file = {0};
    struct stat status;

    if (fstat(fd, &status) != 0)
        return error_system(errno, "cannot read it");

    SCOPED_FREE char *key =
        xasprintf("%jx %jx %jx %" PRIx64, (uintmax_t)status.st_dev, (uintmax_t)status.st_ino,
                  (uintmax_t)status.st_size, timespec_to_ns(status.st_ctim));

    for (size_t i = 0; i < files->open.count && !file.elf; i++)
        if (strcmp(files->open.items[i].key, key) == 0)
            file = take_out(files, &files->open.items[i]);
    if (!file.elf) {
        TRY(elf_file_open(fd_take(&fd), &file.elf));
        file.key = TAKE(key);
        file.identity = elf_file_identity(file.elf);
        file.has_inferred_offsets = !elf_file_has_code(file.elf);
        if (file.has_inferred_offsets)
            infer_offsets(file.elf);
    }
    if (files->open.count == FILE_LIMIT) {
        struct symbol_file oldest = take_out(files, files->open.items);

        close_file(&oldest);
    }
    VECTOR_PUSH(&files->open, file);
    *opened = &VECTOR_LAST(&files->open);
    return NULL;
}

bool symbol_file_is(struct symbol_file *file, const char *identity)
{
    if (file->elf->build_id_size || !text_starts_with(identity, "content-"))
        return strcmp(file->identity, identity) == 0;
    if (!file->content_identity)
        file->content_identity = elf_file_content_identity(file->elf);
    return strcmp(file->content_identity, identity) == 0;
}

static uint64_t key_of_name(const char *name)
{
    return hash_bytes(name, strlen(name), 0) >> 1;
}

static void add_function(void *context, const char *symbol, const Elf64_Sym *entry)
{
    static const uint64_t AMBIGUOUS = 1; /* which has no size */
    struct symbol_file *file = context;
    uint64_t thumb_bit = file->elf->machine == EM_ARM, offset;
    SCOPED_BUFFER(name);

    if (ELF64_ST_TYPE(entry->st_info) != STT_FUNC ||
        !elf_file_offset_of(file->elf, entry->st_value & ~thumb_bit, &offset) ||
        offset > UINT32_MAX)
        return;
    demangle(symbol, &name);

    struct map_entry *known = map_insert(&file->functions, key_of_name(buffer_string(&name)));
    uint64_t place = entry->st_size << 32 | offset;

    known->number = known->number && known->number != place ? AMBIGUOUS : place;
}

bool symbol_file_locate(struct symbol_file *file, const char *name, uint64_t within,
                        uint64_t *offset)
{
    struct elf_symbols *table =
        file->functions.count ? NULL : elf_symbols_open(file->elf, SHT_SYMTAB);

    if (table)
        elf_symbols_each(table, add_function, file);
    elf_symbols_close(table);

    const struct map_entry *known = map_find(&file->functions, key_of_name(name));

    if (!known || within >= known->number >> 32)
        return false;
    *offset = (uint32_t)known->number + within;
    return true;
}

static size_t stem_length(const char *name)
{
    static const char *const MARKS[] = {"unstripped", "stripped", "debug", "dbg", "elf", "map"};
    size_t length = strcspn(name, " "); /* " (deleted)" */

    for (size_t i = 0; i < COUNT_OF(MARKS); i++) {
        size_t size = strlen(MARKS[i]);

        if (length > size + 1 && strncmp(name + length - size, MARKS[i], size) == 0 &&
            ispunct((unsigned char)name[length - size - 1]))
            return length - size - 1;
    }
    return length;
}

bool program_names_agree(const char *path, const char *other_path)
{
    const char *name = path_basename(path), *other = path_basename(other_path);

    return stem_length(name) == stem_length(other) && strncmp(name, other, stem_length(name)) == 0;
}
