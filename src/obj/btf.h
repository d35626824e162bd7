/* Reads BTF, the kernel's compact description of its own types.
 *
 * Opening makes one pass, to find where each type starts and to check that it lies inside the data.
 * After that no id, however wrong, can lead outside. For one thread at a time. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <linux/btf.h>

#define KERNEL_BTF_FOLDER "/sys/kernel/btf"
#define KERNEL_BTF_PATH KERNEL_BTF_FOLDER "/vmlinux"

enum {
    BTF_NESTING_LIMIT = 64 /* of qualifiers, pointers, arrays and structs inside one another */
};

struct btf_file;

/* `path` holds raw BTF, or is an ELF file with a .BTF section. A module's continues the ids and
 * strings of `base`, which must outlive it; otherwise `base` is NULL. */
struct error *btf_file_open(const char *path, struct btf_file *base,
                            struct btf_file **file) MUST_CHECK;
void btf_file_close(struct btf_file *file);

/* Its own types, without those of the base, are those from the first id up to the end. */
uint32_t btf_file_first_id(const struct btf_file *file);
uint32_t btf_file_end_id(const struct btf_file *file);

/* Never NULL: 0 and ids that do not exist are void, whose kind is BTF_KIND_UNKN. */
const struct btf_type *btf_file_type(const struct btf_file *file, uint32_t id);
/* Never NULL. */
const char *btf_file_string(const struct btf_file *file, uint32_t offset);

static inline unsigned btf_type_kind(const struct btf_type *type)
{
    return type->info >> 24 & 0x7f;
}

/* How many members, enumerators or parameters follow it. */
static inline uint32_t btf_type_count(const struct btf_type *type)
{
    return type->info & 0xffffff;
}

static inline bool btf_type_has_members(const struct btf_type *type)
{
    return btf_type_kind(type) == BTF_KIND_STRUCT || btf_type_kind(type) == BTF_KIND_UNION;
}

/* The first of its own types with that kind and name, or 0. BTF_KIND_ENUM finds either width. */
uint32_t btf_file_find(struct btf_file *file, unsigned kind, const char *name);
/* The first of its own enums that has this enumerator, or 0. */
uint32_t btf_file_find_enumerator(const struct btf_file *file, const char *name, uint64_t *value);
/* Returns the name. The value is widened by its sign. */
const char *btf_file_enumerator(const struct btf_file *file, const struct btf_type *type,
                                uint32_t index, uint64_t *value);

/* Sees through typedefs, qualifiers and tags. */
uint32_t btf_file_resolve(const struct btf_file *file, uint32_t id);

struct btf_field {
    const char *name;
    uint32_t type;
    uint32_t bit_offset;
    uint32_t bit_size; /* 0 unless it is a bitfield */
};

struct btf_field btf_file_field(const struct btf_file *file, const struct btf_type *type,
                                uint32_t index);
/* Visits a struct's named members, and those of its anonymous ones, until `visit` returns false. */
void btf_file_each_field(const struct btf_file *file, uint32_t id,
                         bool (*visit)(void *context, const struct btf_field *field),
                         void *context);
/* It may be in an anonymous member. Its type is 0 if there is none. */
struct btf_field btf_file_find_field(const struct btf_file *file, uint32_t id, const char *name);
/* The offset in bytes of a member, as in ("task_struct", "mm"). */
bool btf_file_member_offset(struct btf_file *file, const char *struct_name, const char *member,
                            uint32_t *offset);

/* C text: a declaration of `name`, which may be empty, and the definition of a struct or enum. */
void btf_append_declaration(struct buffer *out, const struct btf_file *file, uint32_t id,
                            const char *name);
void btf_append_definition(struct buffer *out, const struct btf_file *file, uint32_t id);
