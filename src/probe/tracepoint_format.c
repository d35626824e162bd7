#include "probe/tracepoint_format.h"

#include "base/text.h"
#include "base/vector.h"
#include "probe/pattern.h"

#include <ctype.h>

static bool read_number(const char *line, const char *key, uint32_t *number)
{
    const char *at = strstr(line, key);

    if (at)
        *number = (uint32_t)strtoul(at + strlen(key), NULL, 10);
    return at != NULL;
}

static bool is_ignored_word(const char *word)
{
    static const char *const WORDS[] = {"const",  "volatile",   "restrict",
                                        "__user", "__data_loc", "__attribute__*"};

    for (size_t i = 0; i < COUNT_OF(WORDS); i++) {
        if (pattern_matches(WORDS[i], word))
            return true;
    }
    return false;
}

/* Words with one space between them, and then every star. */
static const char *plain_type(struct arena *arena, const char *text, size_t length)
{
    SCOPED_FREE char *copy = xasprintf("%.*s", (int)length, text);
    SCOPED_BUFFER(type);

    for (char *rest = copy, *word; (word = strsep(&rest, " *[]"));) {
        if (*word && !is_ignored_word(word))
            buffer_printf(&type, "%s%s", type.size ? " " : "", word);
    }
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '*')
            buffer_append_byte(&type, '*');
    }
    return arena_strdup(arena, buffer_string(&type));
}

static bool parse_declaration(struct arena *arena, struct format_field *field)
{
    const char *text = field->declaration;
    const char *end = text + strlen(text);

    field->is_relative = text_starts_with(text, "__data_loc ");
    field->is_array = text_ends_with(text, "]") && strchr(text, '[');
    if (field->is_array)
        end = strchr(text, '[');

    const char *start = end;

    while (start > text && (isalnum((unsigned char)start[-1]) || start[-1] == '_'))
        start--;
    field->name = arena_strndup(arena, start, (size_t)(end - start));
    field->type = plain_type(arena, text, (size_t)(start - text));
    return *field->name && *field->type;
}

static bool parse_field(struct arena *arena, const char *text, struct format_field *field)
{
    const char *end = strchr(text, ';');
    uint32_t is_signed = 0;

    if (!end)
        return false;
    field->declaration = arena_strndup(arena, text, (size_t)(end - text));
    read_number(end, "signed:", &is_signed);
    field->is_signed = is_signed;
    return read_number(end, "offset:", &field->offset) && read_number(end, "size:", &field->size) &&
           parse_declaration(arena, field);
}

bool tracepoint_format_parse(struct arena *arena, const char *text,
                             struct tracepoint_format *format)
{
    static const char FIELD[] = "\tfield:";
    SCOPED_FREE char *copy = xstrdup(text);
    SCOPED_VECTOR(struct format_field) fields = {0};
    bool is_past_common_fields = false;

    format->id = 0;
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        struct format_field field = {0};

        if (text_starts_with(line, "ID:"))
            format->id = strtoull(line + strlen("ID:"), NULL, 10);
        is_past_common_fields |= !*line;
        if (!is_past_common_fields || !text_starts_with(line, FIELD))
            continue;
        if (!parse_field(arena, line + strlen(FIELD), &field))
            return false;
        VECTOR_PUSH(&fields, field);
    }
    format->fields = ARENA_ITEMS(arena, &fields);
    format->count = fields.count;
    return format->id != 0;
}

/* C's own integers, and the kernel's most common names for them. */
static const struct type *well_known_type(const char *name)
{
    static const struct {
        const char *names;
        unsigned size;
        bool is_signed;
    } INTEGERS[] = {
        {",char,signed char,s8,__s8,int8_t,", 1, true},
        {",unsigned char,u8,__u8,uint8_t,", 1, false},
        {",short,s16,__s16,int16_t,", 2, true},
        {",unsigned short,u16,__u16,uint16_t,__be16,__le16,umode_t,", 2, false},
        {",int,s32,__s32,int32_t,pid_t,clockid_t,key_t,", 4, true},
        {",unsigned,unsigned int,u32,__u32,uint32_t,__be32,__le32,dev_t,uid_t,gid_t,gfp_t,", 4,
         false},
        {",long,ssize_t,off_t,", sizeof(long), true},
        {",unsigned long,size_t,ino_t,", sizeof(long), false},
        {",long long,s64,__s64,int64_t,loff_t,", 8, true},
        {",unsigned long long,u64,__u64,uint64_t,sector_t,", 8, false},
    };
    SCOPED_FREE char *padded = xasprintf(",%s,", name);

    if (strcmp(name, "void") == 0)
        return type_simple(TYPE_VOID);
    if (strcmp(name, "bool") == 0)
        return type_simple(TYPE_BOOL);
    for (size_t i = 0; i < COUNT_OF(INTEGERS); i++) {
        if (strstr(INTEGERS[i].names, padded))
            return type_integer(INTEGERS[i].size, INTEGERS[i].is_signed);
    }
    return NULL;
}

static const struct type *in_space(struct arena *arena, const struct type *pointer,
                                   enum address_space space)
{
    struct type *variant = type_variant(arena, pointer);

    variant->space = space;
    return variant;
}

/* NULL if the name is unknown, though a pointer to that is a pointer to void. */
static const struct type *find_type(struct arena *arena, const char *text,
                                    struct kernel_types *kernel, enum address_space space)
{
    size_t length = strcspn(text, "*");
    const char *name = arena_strndup(arena, text, length);
    const struct type *type = well_known_type(name);

    if (!type && kernel)
        type = kernel_types_find(kernel, name);
    if (type && type->kind == TYPE_POINTER)
        type = in_space(arena, type, space);
    for (const char *star = text + length; *star; star++)
        type = in_space(arena, type_pointer(arena, type ? type : type_simple(TYPE_VOID)), space);
    return type;
}

static const struct type *array_type(struct arena *arena, const struct format_field *field,
                                     const struct type *element)
{
    if (strcmp(field->type, "char") == 0 && field->size) {
        struct type *text = type_variant(arena, type_string(arena, field->size));

        text->is_raw = true;
        return text;
    }
    if (!element || !element->size)
        element = type_integer(1, false);
    return type_array(arena, element, field->size / element->size);
}

/* The record has the last word on an integer: a system call's takes 8 bytes whatever its type. */
static const struct type *scalar_type(struct arena *arena, const struct format_field *field,
                                      const struct type *declared)
{
    if (declared && declared->size == field->size &&
        (declared->kind != TYPE_INTEGER || declared->enumerator_count))
        return declared;
    if (field->size > 8 || __builtin_popcount(field->size) != 1)
        return type_array(arena, type_integer(1, false), field->size);
    return type_integer(field->size, field->is_signed);
}

struct argument format_field_argument(struct arena *arena, const struct format_field *field,
                                      struct kernel_types *kernel, enum address_space space)
{
    struct argument argument = {.name = field->name, .offset = (int32_t)field->offset};
    bool is_small_number = !field->is_array && !field->is_relative && field->size < sizeof(long) &&
                           !strpbrk(field->type, " *");
    const struct type *type = find_type(arena, field->type, is_small_number ? NULL : kernel, space);

    if (field->is_relative) {
        argument.kind = OPERAND_RELATIVE;
        argument.type = in_space(arena, type_pointer(arena, type ? type : type_integer(1, false)),
                                 SPACE_KERNEL);
    } else {
        argument.kind = OPERAND_CONTEXT;
        argument.type =
            field->is_array ? array_type(arena, field, type) : scalar_type(arena, field, type);
    }
    return argument;
}
