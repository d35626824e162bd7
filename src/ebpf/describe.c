/* Writes the least BTF that names a program's functions. */
#include "ebpf/image.h"

#include <ctype.h>
#include <linux/btf.h>

/* The oldest kernels refuse a longer name. */
enum {
    NAME_LIMIT = 127
};

struct writer {
    struct buffer types, strings;
    uint32_t type_count;
    uint32_t number, static_prototype, parameter_name;
};

char identifier_character(char character)
{
    return isascii(character) && isalnum(character) ? character : '_';
}

static uint32_t add_name(struct writer *writer, const char *name)
{
    uint32_t offset = writer->strings.size;

    if (!*name || isdigit((unsigned char)*name))
        buffer_append_byte(&writer->strings, '_');
    for (; *name && writer->strings.size - offset < NAME_LIMIT; name++)
        buffer_append_byte(&writer->strings, identifier_character(*name));
    buffer_append_byte(&writer->strings, 0);
    return offset;
}

static uint32_t add_type(struct writer *writer, uint32_t kind, uint32_t name, uint32_t count,
                         uint32_t size_or_type)
{
    struct btf_type type = {.name_off = name, .info = kind << 24 | count, .size = size_or_type};

    buffer_append(&writer->types, &type, sizeof(type));
    return ++writer->type_count;
}

static uint32_t add_prototype(struct writer *writer, const uint32_t *types, unsigned count)
{
    uint32_t id = add_type(writer, BTF_KIND_FUNC_PROTO, 0, count, writer->number);

    for (unsigned i = 0; i < count; i++)
        buffer_append(&writer->types, &(struct btf_param){writer->parameter_name, types[i]},
                      sizeof(struct btf_param));
    return id;
}

static uint32_t add_global_prototype(struct writer *writer, const struct signature *signature)
{
    uint32_t types[COUNT_OF(signature->pointee_sizes)];

    for (unsigned i = 0; i < signature->parameter_count; i++) {
        uint32_t size = signature->pointee_sizes[i];

        types[i] = writer->number;
        if (size)
            types[i] = add_type(writer, BTF_KIND_PTR, 0, 0,
                                add_type(writer, BTF_KIND_STRUCT, writer->parameter_name, 0, size));
    }
    return add_prototype(writer, types, signature->parameter_count);
}

static void add_common_types(struct writer *writer)
{
    const uint32_t encoding = BTF_INT_SIGNED << 24 | 64;
    uint32_t pointer;

    buffer_append_byte(&writer->strings, 0);
    writer->parameter_name = add_name(writer, "ctx");
    writer->number = add_type(writer, BTF_KIND_INT, add_name(writer, "long"), 0, 8);
    buffer_append(&writer->types, &encoding, sizeof(encoding));
    pointer = add_type(writer, BTF_KIND_PTR, 0, 0, 0);
    writer->static_prototype = add_prototype(writer, &pointer, 1);
}

void image_describe(const struct image *image, struct buffer *btf, struct bpf_func_info *infos)
{
    struct writer writer = {0};

    add_common_types(&writer);
    VECTOR_EACH (function, &image->functions) {
        bool is_global = function->signature.is_global;
        uint32_t prototype = is_global ? add_global_prototype(&writer, &function->signature)
                                       : writer.static_prototype;

        *infos++ = (struct bpf_func_info){
            function->start, add_type(&writer, BTF_KIND_FUNC, add_name(&writer, function->name),
                                      is_global ? BTF_FUNC_GLOBAL : BTF_FUNC_STATIC, prototype)};
    }

    struct btf_header header = {
        .magic = BTF_MAGIC,
        .version = BTF_VERSION,
        .hdr_len = sizeof(header),
        .type_len = writer.types.size,
        .str_off = writer.types.size,
        .str_len = writer.strings.size,
    };

    buffer_append(btf, &header, sizeof(header));
    buffer_append(btf, writer.types.data, writer.types.size);
    buffer_append(btf, writer.strings.data, writer.strings.size);
    buffer_deinit(&writer.types);
    buffer_deinit(&writer.strings);
}
