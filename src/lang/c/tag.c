/* C's structs, unions and enums. */
#include "lang/c/layout.h"
#include "lang/c/parser.h"

typedef VECTOR(struct c_member) member_list;

/* ":" expression attributes */
static void parse_bit_size(struct c_parser *parser, struct c_declarator *declarator,
                           struct c_member *member)
{
    struct c_place place = parser->at->place;
    uint64_t bits = c_parse_integer(parser).number;
    enum type_kind kind = member->type->kind;

    c_parse_attributes(parser, &declarator->attributes);
    if (kind != TYPE_INTEGER && kind != TYPE_BOOL)
        c_fail(parser->unit, place, "a bitfield must be an integer of up to 64 bits");
    else if (bits > member->type->size * 8ULL || (!bits && member->name))
        c_fail(parser->unit, place, "this bitfield must have from 1 to %u bits",
               member->type->size * 8);
    member->is_bitfield = true;
    member->bit_size = (uint8_t)bits;
}

static void parse_member(struct c_parser *parser, const struct c_specifiers *specifiers,
                         member_list *members)
{
    struct c_declarator declarator = c_parse_declarator(parser, specifiers);
    struct c_member member = {.name = declarator.name ? declarator.name->name->text : NULL,
                              .type = c_complete_type(parser, declarator.type.type),
                              .alignment = c_alignment_of(parser, declarator.type)};

    if (c_accept(parser, ":"))
        parse_bit_size(parser, &declarator, &member);
    else if (!declarator.name)
        c_fail_expected(parser, "the member's name");
    else if (member.type->kind == TYPE_VOID)
        c_fail(parser->unit, declarator.name->place, "a member cannot be void or a function");
    member.asked_alignment = declarator.attributes.alignment;
    member.is_packed = declarator.attributes.is_packed;
    VECTOR_PUSH(members, member);
}

/* specifiers [member {"," member}] ";", where the last needs no semicolon */
static void parse_members(struct c_parser *parser, member_list *members)
{
    struct c_specifiers specifiers = c_parse_specifiers(parser);
    const struct type *type = specifiers.type.type;

    if (!c_token_is(parser->at, ";") && !c_token_is(parser->at, "}")) {
        do
            parse_member(parser, &specifiers, members);
        while (c_accept(parser, ","));
    } else if (specifiers.has_body && type->kind == TYPE_STRUCT && !type->name) {
        VECTOR_PUSH(members, (struct c_member){.type = type,
                                               .alignment = type->alignment,
                                               .asked_alignment = specifiers.attributes.alignment});
    }
    if (!c_token_is(parser->at, "}"))
        c_expect(parser, ";");
}

static void check_member_names(struct c_parser *parser, const struct type *type,
                               struct c_place place)
{
    const struct members *members = type_members(type);
    SCOPED_MAP(seen);

    for (size_t i = 0; i < members->count; i++)
        if (map_insert(&seen, (uintptr_t)members->fields[i].name)->number++)
            c_fail(parser->unit, place, "duplicate member '%s'", members->fields[i].name);
}

/* "{" {members} "}" attributes */
static void parse_struct_body(struct c_parser *parser, const struct c_token *keyword,
                              struct c_attributes attributes, struct type *type)
{
    SCOPED_FREE member_list members = {0};

    c_expect(parser, "{");
    while (!parser->unit->error && !c_accept(parser, "}"))
        if (!c_skip_empty_declaration(parser))
            parse_members(parser, &members);

    uint8_t pack = parser->at[-1].pack;

    c_parse_attributes(parser, &attributes);
    if (parser->unit->error)
        return;
    if (!c_lay_out(parser->unit->arena, members.items, members.count,
                   (struct c_layout_rules){c_token_is(keyword, "union"), attributes.is_packed,
                                           attributes.alignment, pack},
                   type))
        c_fail(parser->unit, keyword->place, "a type must be smaller than 2 GB");
    check_member_names(parser, type, keyword->place);
}

/* Scripts may override headers, and system headers overlap, but nothing else is defined twice. */
static bool replaces(struct c_parser *parser, const struct c_token *name, enum c_origin earlier)
{
    enum c_origin origin = name->place.origin;

    if (origin == earlier && origin < C_FROM_SYSTEM)
        c_fail(parser->unit, name->place, "redefinition of '%s'", name->name->text);
    return origin < earlier;
}

static void define_constant(struct c_parser *parser, const struct c_token *token, uint64_t value,
                            const struct type *type)
{
    struct c_name *name = token->name;

    if (!name->constant || replaces(parser, token, name->constant->origin))
        name->constant =
            ARENA_NEW(parser->unit->arena, struct c_constant, value, type, token->place.origin);
}

static bool fits(const struct type *type, unsigned size)
{
    for (size_t i = 0; i < type->enumerator_count; i++) {
        uint64_t value = type->enumerators[i].value;

        if (type->is_signed ? ((int64_t)value < 0 ? ~value : value) >> (size * 8 - 1)
                            : value >> (size * 8))
            return false;
    }
    return true;
}

/* "{" name ["=" expression] {"," ...} [","] "}" */
static void parse_enumerators(struct c_parser *parser, struct type *type)
{
    SCOPED_VECTOR(struct enumerator) enumerators = {0};
    struct c_attributes ignored = {0};
    uint64_t next = 0;

    c_expect(parser, "{");
    while (parser->at->name && !parser->unit->error) {
        const struct c_token *name = parser->at++;

        c_parse_attributes(parser, &ignored);
        if (c_accept(parser, "=")) {
            struct c_value value = c_parse_integer(parser);

            next = value.number;
            type->is_signed |= value.type->is_signed && (int64_t)next < 0;
        }
        define_constant(parser, name, next, type);
        VECTOR_PUSH(&enumerators, (struct enumerator){name->name->text, next++});
        if (!c_accept(parser, ","))
            break;
    }
    c_expect(parser, "}");
    type->enumerators = ARENA_ITEMS(parser->unit->arena, &enumerators);
    type->enumerator_count = enumerators.count;
}

/* [":" type] enumerators attributes */
static void parse_enum_body(struct c_parser *parser, struct c_attributes attributes,
                            struct type *type)
{
    const struct type *fixed = c_accept(parser, ":") ? c_parse_specifiers(parser).type.type : NULL;

    if (fixed && fixed->kind != TYPE_INTEGER)
        c_fail(parser->unit, parser->at[-1].place, "an enum's type must be an integer");
    parse_enumerators(parser, type);
    c_parse_attributes(parser, &attributes);
    if (parser->unit->error)
        return;
    for (type->size = attributes.is_packed ? 1 : 4; type->size < 8 && !fits(type, type->size);)
        type->size *= 2;
    if (attributes.mode_size && attributes.mode_size <= 8)
        type->size = attributes.mode_size;
    if (fixed) {
        type->size = fixed->size;
        type->is_signed = fixed->is_signed;
    }
    type->alignment = type->size;
}

static struct c_tag *new_tag(struct c_unit *unit, const struct c_token *keyword,
                             const struct c_token *name)
{
    struct type *type = c_token_is(keyword, "enum")
                            ? type_variant(unit->arena, type_integer(4, false))
                            : ARENA_NEW(unit->arena, struct type, TYPE_STRUCT, .alignment = 1);

    if (name)
        type->name = arena_printf(unit->arena, "%s %s", keyword->name->text, name->name->text);
    return ARENA_NEW(unit->arena, struct c_tag, .keyword = keyword->name->text, .type = type);
}

static struct c_tag *declare(struct c_parser *parser, const struct c_token *keyword,
                             const struct c_token *name)
{
    struct c_tag **tag = &name->name->tag;

    if (!*tag || (!(*tag)->is_defined && (*tag)->keyword != keyword->name->text))
        *tag = new_tag(parser->unit, keyword, name);
    return *tag;
}

static const struct type *refer(struct c_parser *parser, const struct c_token *keyword,
                                const struct c_token *name)
{
    struct c_tag *tag = declare(parser, keyword, name);
    bool is_own = name->place.origin < C_FROM_SYSTEM;
    const struct type *kernel = NULL;

    if (tag->keyword != keyword->name->text)
        c_fail(parser->unit, name->place, "'%s' is defined as '%s'", name->name->text,
               tag->type->name);
    tag->is_wanted |= is_own;
    if (is_own && (tag->is_defined ? tag->origin == C_FROM_KERNEL : c_token_is(keyword, "enum")))
        kernel = c_kernel_type(parser->unit, tag->type->name);
    return kernel ? kernel : tag->type;
}

static struct c_tag *start_definition(struct c_parser *parser, const struct c_token *keyword,
                                      const struct c_token *name)
{
    struct c_tag *tag = name ? declare(parser, keyword, name) : NULL;

    if (!tag || tag->is_defined) {
        bool takes_name = tag && replaces(parser, name, tag->origin);

        tag = new_tag(parser->unit, keyword, name);
        if (takes_name)
            name->name->tag = tag;
    }
    tag->is_defined = true;
    tag->origin = keyword->place.origin;
    return tag;
}

/* After "struct", "union" or "enum": attributes [name] [body] */
void c_parse_tagged(struct c_parser *parser, struct c_specifiers *specifiers)
{
    const struct c_token *keyword = parser->at - 1;
    bool is_enum = c_token_is(keyword, "enum");
    struct c_attributes attributes = {0};

    c_parse_attributes(parser, &attributes);

    const struct c_token *name = parser->at->name ? parser->at++ : NULL;

    specifiers->has_body =
        !name || c_token_is(parser->at, "{") ||
        (is_enum && c_token_is(parser->at, ":") && c_starts_type(parser, parser->at + 1));
    if (!specifiers->has_body) {
        specifiers->type.type = refer(parser, keyword, name);
        return;
    }

    struct type *type = start_definition(parser, keyword, name)->type;

    if (is_enum)
        parse_enum_body(parser, attributes, type);
    else
        parse_struct_body(parser, keyword, attributes, type);
    specifiers->type.type = type;
}

void c_complete_tags(struct c_unit *unit)
{
    MAP_EACH (entry, &unit->names)
        for (const struct c_name *name = entry->pointer; name; name = name->same_hash) {
            const struct c_tag *tag = name->tag;
            const struct type *kernel = tag && tag->is_wanted && !tag->is_defined
                                            ? c_kernel_type(unit, tag->type->name)
                                            : NULL;

            if (kernel)
                *tag->type = *kernel;
        }
}
