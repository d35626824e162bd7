/* C's declarators, and the declarations at the top of a file. */
#include "lang/c/parser.h"
#include "lang/c_type.h"

/* Each pointer or array makes a type deeper, and those who use types walk them by recursion. */
static bool check_depth(struct c_parser *parser, const struct type *type)
{
    unsigned depth = 0;

    for (; type && depth < C_NESTING_LIMIT; type = type->element)
        depth++;
    if (type)
        c_fail(parser->unit, parser->at->place, "this type nests more than %d deep",
               C_NESTING_LIMIT);
    return !type;
}

static struct c_type pointer_to(struct c_parser *parser, struct c_type target)
{
    struct arena *arena = parser->unit->arena;
    struct type *pointer = type_variant(arena, type_pointer(arena, target.type));

    check_depth(parser, pointer);
    pointer->space = target.is_user ? SPACE_USER : SPACE_ANY;
    return (struct c_type){.type = pointer};
}

static struct c_type array_of(struct c_parser *parser, struct c_type element, uint64_t length)
{
    const struct type *complete = c_complete_type(parser, element.type);

    if (length >= INT32_MAX || length * complete->size >= INT32_MAX)
        c_fail(parser->unit, parser->at[-1].place, "an array's size must be from 0 to 2 GB");
    check_depth(parser, complete);
    element.type =
        type_c_array(parser->unit->arena, complete, (uint32_t)length, element.is_character);
    element.is_character = false;
    return element;
}

/* {"[" [expression] "]"} | "(" parameters ")" */
static struct c_type parse_suffixes(struct c_parser *parser, struct c_type type)
{
    if (c_token_is(parser->at, "(")) {
        c_skip_group(parser);
        return (struct c_type){.type = type_simple(TYPE_VOID)};
    }
    if (!c_accept(parser, "[") || !c_descend(parser))
        return type;

    uint64_t length = c_token_is(parser->at, "]") ? 0 : c_parse_integer(parser).number;

    c_expect(parser, "]");
    type = array_of(parser, parse_suffixes(parser, type), length);
    parser->depth--;
    return type;
}

/* {"*" {qualifier}} */
static void parse_pointers(struct c_parser *parser, struct c_declarator *declarator)
{
    for (;;) {
        c_parse_attributes(parser, &declarator->attributes);
        declarator->type.is_user |= declarator->attributes.is_user;
        declarator->attributes.is_user = false;
        if (c_accept(parser, "*"))
            declarator->type = pointer_to(parser, declarator->type);
        else if (c_at_keyword(parser, C_IGNORED) || c_at_keyword(parser, C_ATOMIC))
            parser->at++;
        else
            return;
    }
}

/* After a parenthesis comes either an inner declarator or the parameters of an unnamed function. */
static bool starts_inner_declarator(const struct c_token *token)
{
    if (token->name && token->name->keyword)
        return token->name->keyword->kind == C_ATTRIBUTE;
    return token->name || c_token_is(token, "*") || c_token_is(token, "(");
}

/* pointers [name | "(" declarator ")"] suffixes */
static void parse_declarator(struct c_parser *parser, struct c_declarator *declarator)
{
    parse_pointers(parser, declarator);
    if (!c_token_is(parser->at, "(") || !starts_inner_declarator(parser->at + 1)) {
        if (parser->at->name && !parser->at->name->keyword)
            declarator->name = parser->at++;
        declarator->type = parse_suffixes(parser, declarator->type);
        return;
    }
    if (!c_descend(parser))
        return;

    /* The suffixes apply first, so the inner declarator waits for them. */
    const struct c_token *inner = parser->at + 1;

    c_skip_group(parser);
    declarator->type = parse_suffixes(parser, declarator->type);

    const struct c_token *end = parser->at;

    parser->at = inner;
    parse_declarator(parser, declarator);
    c_expect(parser, ")");
    parser->at = end;
    parser->depth--;
}

static void apply_size_attributes(struct arena *arena, struct c_declarator *declarator)
{
    const struct c_attributes *attributes = &declarator->attributes;
    const struct type *type = declarator->type.type;

    if (type->kind != TYPE_INTEGER)
        return;
    if (attributes->mode_size)
        declarator->type.type = type_c_number(arena, attributes->mode_size, type->is_signed);
    if (attributes->vector_size) {
        declarator->type.type = type_array(arena, type, attributes->vector_size / type->size);
        declarator->type.alignment = attributes->vector_size;
    }
}

struct c_declarator c_parse_declarator(struct c_parser *parser,
                                       const struct c_specifiers *specifiers)
{
    struct c_declarator declarator = {specifiers->type, NULL, specifiers->attributes};

    parse_declarator(parser, &declarator);
    if (c_at_keyword(parser, C_ASM)) {
        parser->at++;
        c_skip_group(parser);
    }
    c_parse_attributes(parser, &declarator.attributes);
    apply_size_attributes(parser->unit->arena, &declarator);
    return declarator;
}

struct c_type c_parse_type_name(struct c_parser *parser)
{
    struct c_specifiers specifiers = c_parse_specifiers(parser);
    struct c_declarator declarator = c_parse_declarator(parser, &specifiers);

    if (declarator.name)
        c_fail(parser->unit, declarator.name->place, "expected a type without a name");
    return declarator.type;
}

bool c_skip_empty_declaration(struct c_parser *parser)
{
    if (!c_at_keyword(parser, C_STATIC_ASSERT) && !c_at_keyword(parser, C_ASM))
        return c_accept(parser, ";") || c_accept(parser, "__extension__");
    parser->at++;
    c_skip_group(parser);
    return true;
}

bool c_ends_early(const struct c_parser *parser)
{
    const struct c_token *last = parser->at - 1;

    return last->place.origin == C_FROM_SCRIPT &&
           (parser->at->kind == C_END || parser->at->place.source != last->place.source ||
            c_at_keyword(parser, C_TAG) || c_at_keyword(parser, C_TYPEDEF));
}

static void define_alias(struct c_parser *parser, const struct c_declarator *declarator)
{
    struct c_name *name = declarator->name->name;
    struct c_alias alias = {declarator->type, declarator->name->place.origin};

    if (declarator->attributes.alignment)
        alias.type.alignment = declarator->attributes.alignment;
    if (!name->alias || alias.origin <= name->alias->origin)
        name->alias = arena_copy(parser->unit->arena, &alias, sizeof(alias));
}

/* specifiers [declarator ["=" initializer] {"," ...}] ";" | specifiers declarator "{" ... "}" */
static void parse_declaration(struct c_parser *parser)
{
    struct c_specifiers specifiers = c_parse_specifiers(parser);

    if (parser->unit->error || c_accept(parser, ";") || c_ends_early(parser))
        return;
    do {
        struct c_declarator declarator = c_parse_declarator(parser, &specifiers);

        if (!declarator.name)
            c_fail_expected(parser, "a name or ';'");
        else if (specifiers.is_typedef && !parser->unit->error)
            define_alias(parser, &declarator);
        if (c_token_is(parser->at, "{")) {
            c_skip_group(parser);
            return;
        }
        if (c_accept(parser, "="))
            while (!parser->unit->error && !c_token_is(parser->at, ",") &&
                   !c_token_is(parser->at, ";"))
                c_skip_group(parser);
    } while (c_accept(parser, ","));
    if (!c_ends_early(parser))
        c_expect(parser, ";");
}

/* A script's author cannot mend a system header, and seldom needs all that it declares. */
static void skip_failed_declaration(struct c_parser *parser, const struct c_token *start)
{
    struct c_unit *unit = parser->unit;
    struct error *cause = TAKE(unit->error);
    const char *reason = strstr(cause->message, "ERROR: ");

    reason = reason ? reason + strlen("ERROR: ") : cause->message;
    if (unit->options.warnings && start->place.origin != C_FROM_KERNEL)
        warn_at(unit->options.warnings, c_span(start->place), "skipping this declaration: %.*s",
                (int)strcspn(reason, "\n"), reason);
    error_free(cause);
    *parser = (struct c_parser){.unit = unit, .at = start};
    while (parser->at->kind != C_END && parser->at->place.origin >= C_FROM_SYSTEM &&
           !c_accept(parser, ";")) {
        bool is_body =
            parser->at > start && c_token_is(parser->at - 1, ")") && c_token_is(parser->at, "{");

        c_skip_group(parser);
        if (is_body)
            return;
    }
}

void c_parse_declarations(struct c_unit *unit, const struct c_token *tokens)
{
    struct c_parser parser = {.unit = unit, .at = tokens};

    while (parser.at->kind != C_END && !unit->error) {
        const struct c_token *start = parser.at;

        if (!c_skip_empty_declaration(&parser))
            parse_declaration(&parser);
        if (unit->error && start->place.origin >= C_FROM_SYSTEM)
            skip_failed_declaration(&parser, start);
    }
}
