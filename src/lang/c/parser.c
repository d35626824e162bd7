#include "lang/c/parser.h"

#include "lang/c_type.h"

/* clang-format off */
static const struct c_keyword keywords[] = {
    {"const", .kind = C_IGNORED}, {"__const", .kind = C_IGNORED}, {"__const__", .kind = C_IGNORED},
    {"volatile", .kind = C_IGNORED}, {"__volatile", .kind = C_IGNORED},
    {"__volatile__", .kind = C_IGNORED}, {"restrict", .kind = C_IGNORED},
    {"__restrict", .kind = C_IGNORED}, {"__restrict__", .kind = C_IGNORED},
    {"inline", .kind = C_IGNORED}, {"__inline", .kind = C_IGNORED},
    {"__inline__", .kind = C_IGNORED}, {"static", .kind = C_IGNORED}, {"extern", .kind = C_IGNORED},
    {"register", .kind = C_IGNORED}, {"auto", .kind = C_IGNORED}, {"__thread", .kind = C_IGNORED},
    {"_Thread_local", .kind = C_IGNORED}, {"_Noreturn", .kind = C_IGNORED},
    {"__extension__", .kind = C_IGNORED}, {"_Nullable", .kind = C_IGNORED},
    {"_Nonnull", .kind = C_IGNORED},
    {"typedef", .kind = C_TYPEDEF}, {"_Atomic", .kind = C_ATOMIC}, {"_Alignas", .kind = C_ALIGNAS},
    {"__attribute__", .kind = C_ATTRIBUTE}, {"__attribute", .kind = C_ATTRIBUTE},
    {"asm", .kind = C_ASM}, {"__asm", .kind = C_ASM}, {"__asm__", .kind = C_ASM},
    {"_Static_assert", .kind = C_STATIC_ASSERT}, {"static_assert", .kind = C_STATIC_ASSERT},
    {"sizeof", .kind = C_SIZEOF}, {"_Alignof", .kind = C_ALIGNOF},
    {"__alignof", .kind = C_ALIGNOF}, {"__alignof__", .kind = C_ALIGNOF},
    {"__builtin_offsetof", .kind = C_OFFSETOF},
    {"typeof", .kind = C_TYPEOF}, {"__typeof", .kind = C_TYPEOF}, {"__typeof__", .kind = C_TYPEOF},
    {"struct", .kind = C_TAG}, {"union", .kind = C_TAG}, {"enum", .kind = C_TAG},
    {"void", .kind = C_VOID}, {"_Bool", .kind = C_BOOL}, {"char", .kind = C_CHAR},
    {"long", .kind = C_LONG}, {"unsigned", .kind = C_UNSIGNED},
    {"signed", .kind = C_SIGNED}, {"__signed", .kind = C_SIGNED}, {"__signed__", .kind = C_SIGNED},
    {"_Complex", .kind = C_COMPLEX}, {"__complex__", .kind = C_COMPLEX},
    {"int", C_NUMERIC, 0, false}, {"short", C_NUMERIC, 2, false},
    {"__int128", C_NUMERIC, 16, false}, {"float", C_NUMERIC, 4, true},
    {"double", C_NUMERIC, 8, true}, {"_Float16", C_NUMERIC, 2, true},
    {"_Float32", C_NUMERIC, 4, true}, {"_Float64", C_NUMERIC, 8, true},
    {"_Float32x", C_NUMERIC, 8, true}, {"_Float64x", C_NUMERIC, 16, true},
    {"_Float128", C_NUMERIC, 16, true}, {"__float128", C_NUMERIC, 16, true},
};

/* Names that scripts use without a header. Knowing them saves reading BTF. */
static const struct {
    char name[12];
    int8_t size; /* negative if it is signed */
} integers[] = {
    {"uint8_t", 1}, {"uint16_t", 2}, {"uint32_t", 4}, {"uint64_t", 8}, {"__uint128_t", 16},
    {"int8_t", -1}, {"int16_t", -2}, {"int32_t", -4}, {"int64_t", -8}, {"__int128_t", -16},
    {"u8", 1}, {"u16", 2}, {"u32", 4}, {"u64", 8}, {"s8", -1}, {"s16", -2}, {"s32", -4}, {"s64", -8},
    {"__u8", 1}, {"__u16", 2}, {"__u32", 4}, {"__u64", 8},
    {"__s8", -1}, {"__s16", -2}, {"__s32", -4}, {"__s64", -8},
    {"size_t", 8}, {"ssize_t", -8}, {"ptrdiff_t", -8}, {"uintptr_t", 8}, {"intptr_t", -8},
};
/* clang-format on */

void c_add_keywords(struct c_unit *unit)
{
    for (const struct c_keyword *keyword = keywords; keyword < keywords + COUNT_OF(keywords);
         keyword++)
        c_intern(unit, keyword->text, strlen(keyword->text))->keyword = keyword;
}

bool c_accept(struct c_parser *parser, const char *text)
{
    bool is_there = !parser->unit->error && c_token_is(parser->at, text);

    parser->at += is_there;
    return is_there;
}

bool c_at_keyword(const struct c_parser *parser, enum c_keyword_kind kind)
{
    const struct c_name *name = parser->at->name;

    return !parser->unit->error && name && name->keyword && name->keyword->kind == kind;
}

void c_fail_expected(struct c_parser *parser, const char *what)
{
    const struct c_token *found = parser->at;

    if (found->kind == C_END)
        c_fail(parser->unit, found->place, "expected %s, but the C text ends", what);
    else
        c_fail(parser->unit, found->place, "expected %s, not '%.*s'", what, (int)found->length,
               found->text);
}

void c_expect(struct c_parser *parser, const char *text)
{
    if (c_accept(parser, text))
        return;

    SCOPED_FREE char *quoted = xasprintf("'%s'", text);

    c_fail_expected(parser, quoted);
}

void c_skip_group(struct c_parser *parser)
{
    int depth = 0;

    do {
        if (parser->at->kind == C_END) {
            c_fail_expected(parser, depth ? "a closing bracket" : "';'");
            return;
        }
        depth += c_is_mark_of(parser->at, "([{") - c_is_mark_of(parser->at, ")]}");
        parser->at++;
    } while (depth > 0);
}

bool c_descend(struct c_parser *parser)
{
    if (parser->depth == C_NESTING_LIMIT)
        c_fail(parser->unit, parser->at->place, "this nests more than %d deep", C_NESTING_LIMIT);
    parser->depth += !parser->unit->error;
    return !parser->unit->error;
}

const struct type *c_kernel_type(struct c_unit *unit, const char *name)
{
    return unit->options.kernel ? kernel_types_find(unit->options.kernel, name) : NULL;
}

static const struct type *builtin_alias(struct c_unit *unit, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(integers); i++)
        if (!strcmp(integers[i].name, name))
            return type_c_number(unit->arena, (uint32_t)abs(integers[i].size),
                                 integers[i].size < 0);
    return strcmp(name, "bool") != 0 ? NULL : type_simple(TYPE_BOOL);
}

bool c_find_alias(struct c_unit *unit, const char *name, enum c_origin from, bool asks_kernel,
                  struct c_type *type)
{
    const struct c_name *known = c_find_name(unit, name, strlen(name));
    const struct c_alias *alias = known ? known->alias : NULL;

    *type = (struct c_type){0};
    if (!alias || (alias->origin == C_FROM_KERNEL && from < C_FROM_SYSTEM)) {
        type->type = builtin_alias(unit, name);
        if (!type->type && (alias || asks_kernel))
            type->type = c_kernel_type(unit, name);
    }
    if (!type->type && alias)
        *type = alias->type;
    return type->type;
}

const struct type *c_complete_type(struct c_parser *parser, const struct type *type)
{
    if (type->kind != TYPE_STRUCT || type->members)
        return type;

    const struct type *defined = type->name ? c_kernel_type(parser->unit, type->name) : NULL;

    if (!defined)
        c_fail(parser->unit, parser->at->place, "'%s' is used before it is defined",
               type->name ? type->name : "struct");
    return defined ? defined : type;
}

uint32_t c_alignment_of(struct c_parser *parser, struct c_type type)
{
    return type.alignment ? type.alignment : c_complete_type(parser, type.type)->alignment;
}
