/* How types are spelled, in messages and by `typeinfo`. */
#include "lang/type.h"

enum {
    NAME_PART_LIMIT = 1024
};

const char *type_kind_name(enum type_kind kind)
{
    static const char *const names[] = {
        [TYPE_VOID] = "void",
        [TYPE_BOOL] = "bool",
        [TYPE_INTEGER] = "int",
        [TYPE_POINTER] = "pointer",
        [TYPE_ARRAY] = "array",
        [TYPE_STRING] = "string",
        [TYPE_STRUCT] = "c_type",
        [TYPE_TUPLE] = "tuple",
        [TYPE_RECORD] = "record",
        [TYPE_BUFFER] = "buffer",
        [TYPE_INET] = "inet",
        [TYPE_MAC_ADDRESS] = "mac_address",
        [TYPE_KSYM] = "ksym_t",
        [TYPE_USYM] = "usym_t",
        [TYPE_USERNAME] = "username",
        [TYPE_TIMESTAMP] = "timestamp",
        [TYPE_CGROUP_PATH] = "cgroup_path_t",
        [TYPE_KSTACK] = "kstack",
        [TYPE_USTACK] = "ustack",
        [TYPE_COUNT] = "count_t",
        [TYPE_SUM] = "sum_t",
        [TYPE_MIN] = "min_t",
        [TYPE_MAX] = "max_t",
        [TYPE_AVG] = "avg_t",
        [TYPE_STATS] = "stats_t",
        [TYPE_HIST] = "hist_t",
        [TYPE_LHIST] = "lhist_t",
        [TYPE_TSERIES] = "tseries_t",
    };

    return names[kind];
}

static void append_name(struct buffer *out, const struct type *type, unsigned *parts_left);

static void append_fields(struct buffer *out, const struct type *type, const char *before,
                          const char *between, const char *after, unsigned *parts_left)
{
    const struct members *members = type_members(type);

    buffer_append_string(out, before);
    for (size_t i = 0; i < members->count && *parts_left; i++) {
        const struct type *field = members->fields[i].type;

        buffer_append_string(out, i ? between : "");
        if (type->kind == TYPE_RECORD)
            buffer_printf(out, ".%s = ", members->fields[i].name);
        if (type->kind == TYPE_STRUCT && field->kind == TYPE_POINTER && !field->element->name &&
            field->element->kind == TYPE_STRUCT)
            buffer_append_string(out, "struct *"); /* it may lead back here */
        else
            append_name(out, field, parts_left);
    }
    buffer_append_string(out, after);
}

static void append_name(struct buffer *out, const struct type *type, unsigned *parts_left)
{
    const char *kind = type_kind_name(type->kind);

    if (--*parts_left == 0) {
        buffer_append_string(out, "...");
        return;
    }
    if (type->name) {
        buffer_append_string(out, type->name);
        return;
    }
    switch (type->kind) {
    case TYPE_INTEGER:
        buffer_printf(out, "%sint%u", type->is_signed ? "" : "u", type->size * 8);
        break;
    case TYPE_STRING:
    case TYPE_BUFFER:
    case TYPE_INET:
        buffer_printf(out, type->size ? "%s[%u]" : "%s", kind, type->size);
        break;
    case TYPE_POINTER:
    case TYPE_ARRAY:
        append_name(out, type->element, parts_left);
        buffer_printf(out, type->kind == TYPE_ARRAY ? "[%u]" : " *", type->length);
        break;
    case TYPE_STRUCT:
        append_fields(out, type, "struct {", ",", "}", parts_left);
        break;
    case TYPE_TUPLE:
        append_fields(out, type, "(", ",", ")", parts_left);
        break;
    case TYPE_RECORD:
        append_fields(out, type, "record { ", ", ", " }", parts_left);
        break;
    case TYPE_KSTACK:
    case TYPE_USTACK:
        buffer_printf(out, "%s_%s_%u", kind, stack_mode_name(type->stack_mode), type->stack_limit);
        break;
    default:
        buffer_printf(out, "%s%s",
                      type->kind >= TYPE_SUM && type->kind <= TYPE_STATS && !type->is_signed ? "u"
                                                                                             : "",
                      kind);
    }
}

/* Types without names can double their parts at each level, or lead back to themselves. */
void type_append_name(struct buffer *out, const struct type *type)
{
    append_name(out, type, &(unsigned){NAME_PART_LIMIT});
}

const char *type_name(struct arena *arena, const struct type *type)
{
    SCOPED_BUFFER(name);

    type_append_name(&name, type);
    return arena_strdup(arena, buffer_string(&name));
}
