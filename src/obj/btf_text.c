/* BTF types written as C. */
#include "obj/btf.h"

#include <inttypes.h>

enum {
    STEP_LIMIT = 1 << 18 /* only types that contain themselves reach it */
};

struct writer {
    const struct btf_file *file;
    unsigned indent;
    unsigned depth;
    unsigned steps;
};

static void write_declaration(struct writer *writer, struct buffer *out, uint32_t id,
                              const char *declarator);

static void start_line(const struct writer *writer, struct buffer *out)
{
    buffer_append_byte(out, '\n');
    for (unsigned i = 0; i < writer->indent; i++)
        buffer_append_byte(out, '\t');
}

static void write_item(struct writer *writer, struct buffer *out, const struct btf_type *type,
                       uint32_t index)
{
    if (btf_type_has_members(type)) {
        struct btf_field field = btf_file_field(writer->file, type, index);

        write_declaration(writer, out, field.type, field.name);
        if (field.bit_size)
            buffer_printf(out, ": %u", field.bit_size);
        buffer_append_byte(out, ';');
        return;
    }

    uint64_t value;
    const char *name = btf_file_enumerator(writer->file, type, index, &value);

    buffer_printf(out, BTF_INFO_KFLAG(type->info) ? "%s = %" PRId64 "," : "%s = %" PRIu64 ",", name,
                  value);
}

static void write_body(struct writer *writer, struct buffer *out, const struct btf_type *type)
{
    buffer_append_string(out, " {");
    writer->indent++;
    for (uint32_t i = 0; i < btf_type_count(type) && ++writer->steps < STEP_LIMIT; i++) {
        start_line(writer, out);
        write_item(writer, out, type, i);
    }
    writer->indent--;
    if (btf_type_count(type))
        start_line(writer, out);
    buffer_append_byte(out, '}');
}

static const char *keyword_of(const struct btf_type *type)
{
    switch (btf_type_kind(type)) {
    case BTF_KIND_STRUCT:
        return "struct";
    case BTF_KIND_UNION:
        return "union";
    case BTF_KIND_FWD:
        return BTF_INFO_KFLAG(type->info) ? "union" : "struct";
    case BTF_KIND_ENUM:
    case BTF_KIND_ENUM64:
        return "enum";
    default:
        return NULL;
    }
}

static void write_specifier(struct writer *writer, struct buffer *out, const struct btf_type *type)
{
    const char *keyword = keyword_of(type), *name = btf_file_string(writer->file, type->name_off);

    if (!keyword) {
        buffer_append_string(out, *name ? name : "void");
    } else if (*name || btf_type_kind(type) == BTF_KIND_FWD) {
        buffer_printf(out, "%s %s", keyword, name);
    } else {
        buffer_append_string(out, keyword);
        write_body(writer, out, type);
    }
}

static void write_parameters(struct writer *writer, struct buffer *out, const struct btf_type *type)
{
    const struct btf_param *parameters = (const struct btf_param *)(type + 1);

    buffer_append_string(out, btf_type_count(type) ? "(" : "(void");
    for (uint32_t i = 0; i < btf_type_count(type) && ++writer->steps < STEP_LIMIT; i++) {
        buffer_append_string(out, i ? ", " : "");
        if (parameters[i].type)
            write_declaration(writer, out, parameters[i].type, "");
        else
            buffer_append_string(out, "...");
    }
    buffer_append_byte(out, ')');
}

static void write_qualified(struct writer *writer, struct buffer *out, const struct btf_type *type,
                            const char *qualifier, const char *declarator)
{
    unsigned target = btf_type_kind(btf_file_type(writer->file, type->type));
    SCOPED_FREE char *after = xasprintf("%s%s%s", qualifier, *declarator ? " " : "", declarator);

    /* An array's elements repeat its qualifier. */
    if (target != BTF_KIND_PTR && target != BTF_KIND_ARRAY)
        buffer_printf(out, "%s ", qualifier);
    write_declaration(writer, out, type->type, target == BTF_KIND_PTR ? after : declarator);
}

/* C declarations read from the inside out, so each derived type wraps the declarator so far. */
static void write_derived(struct writer *writer, struct buffer *out, const struct btf_type *type,
                          const char *declarator)
{
    const struct btf_array *array = (const struct btf_array *)(type + 1);
    unsigned kind = btf_type_kind(type);
    SCOPED_BUFFER(wrapped);

    if (kind == BTF_KIND_PTR)
        buffer_printf(&wrapped, "*%s", declarator);
    else
        buffer_printf(&wrapped, *declarator == '*' ? "(%s)" : "%s", declarator);
    if (kind == BTF_KIND_ARRAY)
        buffer_printf(&wrapped, "[%u]", array->nelems);
    if (kind == BTF_KIND_FUNC_PROTO)
        write_parameters(writer, &wrapped, type);
    write_declaration(writer, out, kind == BTF_KIND_ARRAY ? array->type : type->type,
                      buffer_string(&wrapped));
}

static void write_declaration(struct writer *writer, struct buffer *out, uint32_t id,
                              const char *declarator)
{
    const struct btf_type *type =
        btf_file_type(writer->file, ++writer->depth < BTF_NESTING_LIMIT ? id : 0);

    switch (btf_type_kind(type)) {
    case BTF_KIND_CONST:
        write_qualified(writer, out, type, "const", declarator);
        break;
    case BTF_KIND_VOLATILE:
        write_qualified(writer, out, type, "volatile", declarator);
        break;
    case BTF_KIND_RESTRICT:
    case BTF_KIND_TYPE_TAG:
        write_declaration(writer, out, type->type, declarator);
        break;
    case BTF_KIND_PTR:
    case BTF_KIND_ARRAY:
    case BTF_KIND_FUNC_PROTO:
        write_derived(writer, out, type, declarator);
        break;
    default:
        write_specifier(writer, out, type);
        buffer_printf(out, "%s%s", *declarator && *declarator != '[' ? " " : "", declarator);
    }
    writer->depth--;
}

void btf_append_declaration(struct buffer *out, const struct btf_file *file, uint32_t id,
                            const char *name)
{
    write_declaration(&(struct writer){.file = file}, out, id, name);
}

void btf_append_definition(struct buffer *out, const struct btf_file *file, uint32_t id)
{
    const struct btf_type *type = btf_file_type(file, id);
    struct writer writer = {.file = file};

    write_specifier(&writer, out, type);
    if (keyword_of(type) && btf_type_kind(type) != BTF_KIND_FWD &&
        *btf_file_string(file, type->name_off))
        write_body(&writer, out, type);
    buffer_append_string(out, ";\n");
}
