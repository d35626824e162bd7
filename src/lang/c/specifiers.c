/* The words that open a C declaration, and attributes. */
#include "lang/c/parser.h"
#include "lang/c_type.h"

#include <limits.h>

enum {
    LARGEST_NATURAL_ALIGNMENT = 16,
    ALIGNMENT_LIMIT = 1 << 28,
    CACHE_LINE = 64,
};

/* C lets the words of a number's type come in any order. */
struct number_words {
    bool has_any;
    bool is_char;
    bool is_real;
    bool is_complex;
    bool is_long;
    bool says_signed;
    bool says_unsigned;
    unsigned size;
};

/* `packed` may also be spelled `__packed__`. */
static bool is_word(const struct c_token *token, const char *word)
{
    size_t length = strlen(word);

    return c_token_is(token, word) ||
           (token->length == length + 4 && !memcmp(token->text, "__", 2) &&
            !memcmp(token->text + 2, word, length) && !memcmp(token->text + 2 + length, "__", 2));
}

static void raise_alignment(struct c_attributes *attributes, uint32_t alignment)
{
    attributes->alignment = alignment > attributes->alignment ? alignment : attributes->alignment;
}

/* "(" (expression | type) ")" */
static uint32_t parse_power_of_two(struct c_parser *parser)
{
    c_expect(parser, "(");

    struct c_place place = parser->at->place;
    uint64_t number = c_starts_type(parser, parser->at)
                          ? c_alignment_of(parser, c_parse_type_name(parser))
                          : c_parse_integer(parser).number;

    c_expect(parser, ")");
    if (number <= ALIGNMENT_LIMIT && !(number & (number - 1)))
        return (uint32_t)number;
    c_fail(parser->unit, place, "expected a power of two, up to %d", ALIGNMENT_LIMIT);
    return 0;
}

static uint32_t size_of_mode(const struct c_token *mode)
{
    static const char modes[][3] = {"QI", "HI", "SI", "DI", "TI"};

    for (unsigned i = 0; i < COUNT_OF(modes); i++)
        if (is_word(mode, modes[i]))
            return 1U << i;
    return is_word(mode, "word") || is_word(mode, "pointer") ? 8 : is_word(mode, "byte");
}

/* name ["(" arguments ")"] */
static void parse_attribute(struct c_parser *parser, struct c_attributes *attributes)
{
    const struct c_token *name = parser->at++;
    bool has_arguments = c_token_is(parser->at, "(");

    attributes->is_packed |= is_word(name, "packed");
    if (has_arguments && is_word(name, "mode"))
        attributes->mode_size = size_of_mode(parser->at + 1);
    if (is_word(name, "aligned"))
        raise_alignment(attributes,
                        has_arguments ? parse_power_of_two(parser) : LARGEST_NATURAL_ALIGNMENT);
    else if (is_word(name, "vector_size"))
        attributes->vector_size = parse_power_of_two(parser);
    else if (has_arguments)
        c_skip_group(parser);
}

/* Scripts copy structs from the kernel's source, with the macros that annotate them there. */
static bool parse_kernel_annotation(struct c_parser *parser, struct c_attributes *attributes)
{
    static const char ignored[][20] = {"__bitwise", "__force", "__iomem",           "__percpu",
                                       "__private", "__rcu",   "__randomize_layout"};

    if (parser->at->place.origin >= C_FROM_SYSTEM)
        return false;
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        if (c_accept(parser, ignored[i]))
            return true;
    if (c_accept(parser, "__user"))
        attributes->is_user = true;
    else if (c_accept(parser, "__packed"))
        attributes->is_packed = true;
    else if (c_accept(parser, "__aligned"))
        raise_alignment(attributes, parse_power_of_two(parser));
    else if (c_accept(parser, "____cacheline_aligned") ||
             c_accept(parser, "____cacheline_aligned_in_smp"))
        raise_alignment(attributes, CACHE_LINE);
    else
        return false;
    return true;
}

/* {"__attribute__" "((" attribute {"," attribute} "))" | "_Alignas" "(" ... ")"} */
void c_parse_attributes(struct c_parser *parser, struct c_attributes *attributes)
{
    for (;;) {
        if (c_at_keyword(parser, C_ATTRIBUTE)) {
            parser->at++;
            c_expect(parser, "(");
            c_expect(parser, "(");
            do
                if (parser->at->name)
                    parse_attribute(parser, attributes);
            while (c_accept(parser, ","));
            c_expect(parser, ")");
            c_expect(parser, ")");
        } else if (c_at_keyword(parser, C_ALIGNAS)) {
            parser->at++;
            raise_alignment(attributes, parse_power_of_two(parser));
        } else if (!parse_kernel_annotation(parser, attributes)) {
            return;
        }
    }
}

bool c_starts_type(struct c_parser *parser, const struct c_token *token)
{
    struct c_type ignored;

    if (!token->name || token->name->constant)
        return false;
    if (!token->name->keyword)
        return c_find_alias(parser->unit, token->name->text, token->place.origin,
                            parser->mode == C_IN_DECLARATION, &ignored);

    enum c_keyword_kind kind = token->name->keyword->kind;

    return kind >= C_ATOMIC || (kind == C_IGNORED && !c_token_is(token, "__extension__"));
}

static void add_number_word(struct number_words *words, const struct c_keyword *keyword)
{
    words->has_any = true;
    words->is_char |= keyword->kind == C_CHAR;
    words->is_real |= keyword->is_real;
    words->is_complex |= keyword->kind == C_COMPLEX;
    words->is_long |= keyword->kind == C_LONG;
    words->says_signed |= keyword->kind == C_SIGNED;
    words->says_unsigned |= keyword->kind == C_UNSIGNED;
    words->size = keyword->size ? keyword->size : words->size;
}

static struct c_type number_type(struct arena *arena, const struct number_words *words)
{
    bool is_character = words->is_char && !words->says_signed && !words->says_unsigned;
    bool is_signed = is_character ? CHAR_MIN < 0 : !words->says_unsigned && !words->is_real;
    unsigned size = words->is_char ? 1 : words->size ? words->size : 4;
    const struct type *type = type_c_number(arena, words->is_long ? size * 2 : size, is_signed);

    return (struct c_type){words->is_complex ? type_array(arena, type, 2) : type,
                           .is_character = is_character};
}

/* "(" (type | expression) ")" */
static struct c_type parse_type_of(struct c_parser *parser)
{
    struct c_type type = {0};

    c_expect(parser, "(");
    parser->unevaluated++;
    if (c_starts_type(parser, parser->at))
        type = c_parse_type_name(parser);
    else
        type.type = c_parse_expression(parser).type;
    parser->unevaluated--;
    c_expect(parser, ")");
    return type;
}

/* False at the first token that is not a specifier. */
static bool parse_specifier(struct c_parser *parser, struct c_specifiers *specifiers,
                            struct number_words *words)
{
    const struct c_token *token = parser->at;
    const struct c_keyword *keyword = token->name->keyword;

    if (!keyword) {
        if (specifiers->type.type || words->has_any)
            return false;
        if (!c_find_alias(parser->unit, token->name->text, token->place.origin,
                          parser->mode == C_IN_DECLARATION, &specifiers->type))
            c_fail(parser->unit, token->place, "unknown type name '%s'", token->name->text);
        parser->at++;
        return true;
    }
    if ((keyword->kind > C_TYPEDEF && keyword->kind < C_ATOMIC) ||
        (keyword->kind > C_ATOMIC && specifiers->type.type))
        return false;
    parser->at++;
    if (keyword->kind == C_TYPEDEF)
        specifiers->is_typedef = true;
    else if (keyword->kind == C_TAG)
        c_parse_tagged(parser, specifiers);
    else if (keyword->kind == C_TYPEOF ||
             (keyword->kind == C_ATOMIC && c_token_is(parser->at, "(")))
        specifiers->type = parse_type_of(parser);
    else if (keyword->kind == C_VOID || keyword->kind == C_BOOL)
        specifiers->type.type = type_simple(keyword->kind == C_VOID ? TYPE_VOID : TYPE_BOOL);
    else if (keyword->kind >= C_CHAR)
        add_number_word(words, keyword);
    return true;
}

struct c_specifiers c_parse_specifiers(struct c_parser *parser)
{
    struct c_specifiers specifiers = {0};
    struct number_words words = {0};

    if (c_descend(parser)) {
        do
            c_parse_attributes(parser, &specifiers.attributes);
        while (parser->at->name && !parser->unit->error &&
               parse_specifier(parser, &specifiers, &words) &&
               !(specifiers.has_body && c_ends_early(parser)));
        parser->depth--;
    }
    if (!specifiers.type.type && !words.has_any)
        c_fail_expected(parser, "a type");
    if (!specifiers.type.type)
        specifiers.type = number_type(parser->unit->arena, &words);
    specifiers.type.is_user |= specifiers.attributes.is_user;
    return specifiers;
}
