#include "obj/btf.h"

#include "base/file.h"
#include "base/file_view.h"
#include "base/hash.h"
#include "base/reader.h"
#include "obj/elf_file.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define SIZE_LIMIT (256 * MIB)

enum {
    KNOWN_KINDS = BTF_KIND_ENUM64 + 1,
    ALL_KINDS = 128,
    /* Hashing one kind's names costs about as much as this many scans to the end. */
    SCANS_BEFORE_INDEX = 6,
    FIELD_VISIT_LIMIT = 1 << 16,
};

struct name_index {
    uint32_t *slots; /* ids, or 0 */
    uint32_t mask;
    uint64_t passed; /* ids, by all scans so far */
};

/* The bytes that follow a type, and those of each of its members. */
struct kind_layout {
    bool is_known;
    uint8_t extra_size;
    uint8_t item_size;
};

struct btf_file {
    struct btf_file *base;
    void *mapping;
    size_t mapping_size;
    struct buffer content; /* when it is not mapped */
    const uint8_t *types;
    const char *strings;
    uint32_t strings_size;
    uint32_t first_string;
    uint32_t first_id;
    uint32_t count;
    uint32_t *offsets;
    uint8_t *kinds; /* apart from the offsets, so that memchr can scan them */
    struct name_index indexes[KNOWN_KINDS];
};

/* Only the kernel's own file is mapped, since any other could be cut while we hold it. */
static bool map_kernel_file(struct btf_file *file, int fd)
{
    struct statfs system;
    struct stat status;

    if (fstatfs(fd, &system) || system.f_type != SYSFS_MAGIC || fstat(fd, &status))
        return false;

    void *mapping = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

    if (mapping == MAP_FAILED) {
        buffer_reserve(&file->content, (size_t)status.st_size + 64 * KIB);
        return false;
    }
    file->mapping = mapping;
    file->mapping_size = (size_t)status.st_size;
    return true;
}

static struct error *load_section(struct btf_file *file, int fd)
{
    struct elf_file *elf;

    TRY(elf_file_open(fd, &elf));

    const struct elf_section *section = elf_file_section(elf, ".BTF");
    bool is_loaded = section && section->size <= SIZE_LIMIT &&
                     elf_file_load(elf, section->offset, section->size, &file->content);

    elf_file_release(elf);
    return is_loaded ? NULL : error_new("it has no readable .BTF section");
}

static struct error *load(struct btf_file *file, int *fd)
{
    char magic[SELFMAG];

    if (map_kernel_file(file, *fd))
        return NULL;
    if (fd_read_at(*fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG))
        return load_section(file, fd_take(fd));
    if (!fd_read_all(*fd, SIZE_LIMIT, &file->content))
        return error_system(errno, "reading failed");
    return NULL;
}

/* Newer kernels describe every kind, so that a reader can step over those that it does not know. */
static void read_layouts(struct reader described, struct kind_layout layouts[ALL_KINDS])
{
    for (unsigned kind = 1; kind < KNOWN_KINDS; kind++)
        layouts[kind].is_known = true;
    layouts[BTF_KIND_INT].extra_size = sizeof(uint32_t);
    layouts[BTF_KIND_ARRAY].extra_size = sizeof(struct btf_array);
    layouts[BTF_KIND_VAR].extra_size = sizeof(struct btf_var);
    layouts[BTF_KIND_DECL_TAG].extra_size = sizeof(struct btf_decl_tag);
    layouts[BTF_KIND_STRUCT].item_size = sizeof(struct btf_member);
    layouts[BTF_KIND_UNION].item_size = sizeof(struct btf_member);
    layouts[BTF_KIND_ENUM].item_size = sizeof(struct btf_enum);
    layouts[BTF_KIND_ENUM64].item_size = sizeof(struct btf_enum64);
    layouts[BTF_KIND_FUNC_PROTO].item_size = sizeof(struct btf_param);
    layouts[BTF_KIND_DATASEC].item_size = sizeof(struct btf_var_secinfo);
    for (unsigned kind = 0; kind < ALL_KINDS && reader_left(&described) >= 4; kind++) {
        const uint8_t *entry = reader_bytes(&described, 4);

        if (kind >= KNOWN_KINDS && entry[0] % 4 == 0 && entry[1] % 4 == 0)
            layouts[kind] = (struct kind_layout){true, entry[0], entry[1]};
    }
}

static struct error *locate_types(struct btf_file *file, size_t size,
                                  const struct kind_layout *layouts)
{
    size_t most = size / sizeof(struct btf_type) + 1, at = 0;
    uint32_t *offsets = file->offsets = xmalloc(most * sizeof(*offsets));
    uint8_t *kinds = file->kinds = xmalloc(most);
    const uint8_t *types = file->types;
    uint32_t count = 0;

    while (at + sizeof(struct btf_type) <= size) {
        const struct btf_type *type = (const struct btf_type *)(types + at);
        unsigned kind = btf_type_kind(type);
        struct kind_layout layout = layouts[kind];

        if (!layout.is_known)
            return error_new("type %u is of the unknown kind %u", file->first_id + count, kind);
        offsets[count] = (uint32_t)at;
        kinds[count++] = (uint8_t)(kind == BTF_KIND_ENUM64 ? BTF_KIND_ENUM : kind);
        at += sizeof(*type) + layout.extra_size + (size_t)layout.item_size * btf_type_count(type);
    }
    file->count = count;
    return at == size ? NULL : error_new("its last type is cut short");
}

/* `header` is at an offset and a size. */
static struct reader read_part(struct reader *header, struct reader body)
{
    reader_bytes(&body, reader_u32(header));
    return reader_slice(&body, reader_u32(header));
}

static struct error *parse(struct btf_file *file, const void *data, size_t size)
{
    struct reader body = reader_of(data, size, HOST_IS_BIG_ENDIAN), start = body;
    struct kind_layout layouts[ALL_KINDS] = {0};

    if (reader_u16(&start) != BTF_MAGIC)
        return error_new("it is not BTF in this machine's byte order");
    reader_u16(&start);

    struct reader header = reader_slice(&body, reader_u32(&start));

    reader_bytes(&header, reader_position(&start));

    struct reader types = read_part(&header, body), strings = read_part(&header, body);

    if (header.failed || types.failed || strings.failed ||
        (reader_left(&types) && (uintptr_t)types.at % 4) ||
        (reader_left(&strings) && strings.end[-1]))
        return error_new("its header is damaged, or it is cut short");
    file->types = types.at;
    file->strings = (const char *)strings.at;
    file->strings_size = (uint32_t)reader_left(&strings);
    read_layouts(read_part(&header, body), layouts);
    return locate_types(file, reader_left(&types), layouts);
}

struct error *btf_file_open(const char *path, struct btf_file *base, struct btf_file **file)
{
    SCOPED_FD fd = open_regular_file(path);

    if (fd < 0)
        return error_system(errno, "cannot read BTF from %s", path);

    struct btf_file *opened = xcalloc(1, sizeof(*opened));
    struct error *error = load(opened, &fd);

    opened->base = base;
    opened->first_id = base ? btf_file_end_id(base) : 1;
    opened->first_string = base ? base->first_string + base->strings_size : 0;
    if (!error)
        error = opened->mapping ? parse(opened, opened->mapping, opened->mapping_size)
                                : parse(opened, opened->content.data, opened->content.size);
    if (error) {
        btf_file_close(opened);
        return error_context(error, "cannot read BTF from %s", path);
    }
    *file = opened;
    return NULL;
}

void btf_file_close(struct btf_file *file)
{
    if (!file)
        return;
    if (file->mapping)
        munmap(file->mapping, file->mapping_size);
    buffer_deinit(&file->content);
    for (unsigned kind = 0; kind < KNOWN_KINDS; kind++)
        free(file->indexes[kind].slots);
    free(file->offsets);
    free(file->kinds);
    free(file);
}

uint32_t btf_file_first_id(const struct btf_file *file)
{
    return file->first_id;
}

uint32_t btf_file_end_id(const struct btf_file *file)
{
    return file->first_id + file->count;
}

const struct btf_type *btf_file_type(const struct btf_file *file, uint32_t id)
{
    static const struct btf_type nothing;

    while (id < file->first_id && file->base)
        file = file->base;
    if (id - file->first_id >= file->count)
        return &nothing;
    return (const struct btf_type *)(file->types + file->offsets[id - file->first_id]);
}

const char *btf_file_string(const struct btf_file *file, uint32_t offset)
{
    while (offset < file->first_string)
        file = file->base;
    offset -= file->first_string;
    return offset < file->strings_size ? file->strings + offset : "";
}

static const char *name_of(const struct btf_file *file, uint32_t id)
{
    return btf_file_string(file, btf_file_type(file, id)->name_off);
}

static bool same_text(const char *a, const char *b)
{
    return *a == *b && !strcmp(a, b);
}

/* The first id of that kind after `previous`, which is 0 to begin. 0 at the end. */
static uint32_t next_of_kind(const struct btf_file *file, unsigned kind, uint32_t previous)
{
    uint32_t from = previous ? previous - file->first_id + 1 : 0;
    const uint8_t *found = file->kinds + from;

    if (from == file->count || *found != kind)
        found = memchr(found, (int)kind, file->count - from);
    return found ? file->first_id + (uint32_t)(found - file->kinds) : 0;
}

#define EACH_OF_KIND(id, file, kind) \
    for (uint32_t id = next_of_kind(file, kind, 0); id; (id) = next_of_kind(file, kind, id))

static uint32_t *find_slot(const struct btf_file *file, const struct name_index *index,
                           const char *name)
{
    uint32_t slot = (uint32_t)hash_bytes(name, strlen(name), 0) & index->mask;

    while (index->slots[slot] && !same_text(name_of(file, index->slots[slot]), name))
        slot = (slot + 1) & index->mask;
    return &index->slots[slot];
}

static void build_index(const struct btf_file *file, unsigned kind, struct name_index *index)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < file->count; i++)
        count += file->kinds[i] == kind;
    for (index->mask = 1; index->mask < count * 2;)
        index->mask = index->mask * 2 + 1;
    index->slots = xcalloc(index->mask + 1, sizeof(*index->slots));
    EACH_OF_KIND (id, file, kind) {
        uint32_t *slot = find_slot(file, index, name_of(file, id));

        if (!*slot)
            *slot = id;
    }
}

uint32_t btf_file_find(struct btf_file *file, unsigned kind, const char *name)
{
    if (kind >= KNOWN_KINDS || !*name)
        return 0;

    struct name_index *index = &file->indexes[kind];

    if (!index->slots && index->passed >= (uint64_t)SCANS_BEFORE_INDEX * file->count)
        build_index(file, kind, index);
    if (index->slots)
        return *find_slot(file, index, name);
    EACH_OF_KIND (id, file, kind)
        if (same_text(name_of(file, id), name)) {
            index->passed += id - file->first_id;
            return id;
        }
    index->passed += file->count;
    return 0;
}

const char *btf_file_enumerator(const struct btf_file *file, const struct btf_type *type,
                                uint32_t index, uint64_t *value)
{
    if (btf_type_kind(type) == BTF_KIND_ENUM64) {
        const struct btf_enum64 *wide = (const struct btf_enum64 *)(type + 1) + index;

        *value = (uint64_t)wide->val_hi32 << 32 | wide->val_lo32;
        return btf_file_string(file, wide->name_off);
    }

    const struct btf_enum *narrow = (const struct btf_enum *)(type + 1) + index;

    *value = BTF_INFO_KFLAG(type->info) ? (uint64_t)(int64_t)narrow->val : (uint32_t)narrow->val;
    return btf_file_string(file, narrow->name_off);
}

uint32_t btf_file_find_enumerator(const struct btf_file *file, const char *name, uint64_t *value)
{
    EACH_OF_KIND (id, file, BTF_KIND_ENUM) {
        const struct btf_type *type = btf_file_type(file, id);
        uint64_t found;

        for (uint32_t i = 0; i < btf_type_count(type); i++)
            if (same_text(btf_file_enumerator(file, type, i, &found), name)) {
                *value = found;
                return id;
            }
    }
    return 0;
}

uint32_t btf_file_resolve(const struct btf_file *file, uint32_t id)
{
    for (unsigned depth = 0; depth < BTF_NESTING_LIMIT; depth++) {
        const struct btf_type *type = btf_file_type(file, id);

        switch (btf_type_kind(type)) {
        case BTF_KIND_TYPEDEF:
        case BTF_KIND_VOLATILE:
        case BTF_KIND_CONST:
        case BTF_KIND_RESTRICT:
        case BTF_KIND_TYPE_TAG:
            id = type->type;
            break;
        default:
            return id;
        }
    }
    return 0;
}

struct btf_field btf_file_field(const struct btf_file *file, const struct btf_type *type,
                                uint32_t index)
{
    const struct btf_member *member = (const struct btf_member *)(type + 1) + index;
    struct btf_field field = {btf_file_string(file, member->name_off), member->type, member->offset,
                              0};

    if (BTF_INFO_KFLAG(type->info)) {
        field.bit_offset = BTF_MEMBER_BIT_OFFSET(member->offset);
        field.bit_size = BTF_MEMBER_BITFIELD_SIZE(member->offset);
        return field;
    }

    /* The older encoding gives a bitfield an integer type of its own. */
    const struct btf_type *integer = btf_file_type(file, btf_file_resolve(file, member->type));

    if (btf_type_kind(integer) == BTF_KIND_INT) {
        uint32_t encoding = *(const uint32_t *)(integer + 1);

        field.bit_offset += BTF_INT_OFFSET(encoding);
        if (BTF_INT_BITS(encoding) != integer->size * 8)
            field.bit_size = BTF_INT_BITS(encoding);
    }
    return field;
}

struct field_walk {
    const struct btf_file *file;
    bool (*visit)(void *context, const struct btf_field *field);
    void *context;
    uint32_t visits;
};

static bool walk_fields(struct field_walk *walk, uint32_t id, uint32_t bit_offset, unsigned depth)
{
    const struct btf_type *type = btf_file_type(walk->file, btf_file_resolve(walk->file, id));

    if (!btf_type_has_members(type) || depth == BTF_NESTING_LIMIT)
        return true;
    for (uint32_t i = 0; i < btf_type_count(type); i++) {
        struct btf_field field = btf_file_field(walk->file, type, i);

        field.bit_offset += bit_offset;
        if (++walk->visits > FIELD_VISIT_LIMIT ||
            !(*field.name ? walk->visit(walk->context, &field)
                          : walk_fields(walk, field.type, field.bit_offset, depth + 1)))
            return false;
    }
    return true;
}

void btf_file_each_field(const struct btf_file *file, uint32_t id,
                         bool (*visit)(void *context, const struct btf_field *field), void *context)
{
    walk_fields(&(struct field_walk){file, visit, context, 0}, id, 0, 0);
}

static bool look_for_field(void *context, const struct btf_field *field)
{
    struct btf_field *wanted = context;

    if (strcmp(field->name, wanted->name) != 0)
        return true;
    *wanted = *field;
    return false;
}

struct btf_field btf_file_find_field(const struct btf_file *file, uint32_t id, const char *name)
{
    struct btf_field field = {.name = name};

    btf_file_each_field(file, id, look_for_field, &field);
    return field;
}

bool btf_file_member_offset(struct btf_file *file, const char *struct_name, const char *member,
                            uint32_t *offset)
{
    struct btf_field field =
        btf_file_find_field(file, btf_file_find(file, BTF_KIND_STRUCT, struct_name), member);

    *offset = field.bit_offset / 8;
    return field.type != 0;
}
