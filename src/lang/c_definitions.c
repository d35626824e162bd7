#include "lang/c_definitions.h"

#include "base/text.h"
#include "lang/c/headers.h"
#include "lang/c/macro.h"
#include "lang/c/parser.h"
#include "lang/c/preprocess.h"

#include <inttypes.h>

struct c_definitions {
    struct c_unit unit;
};

struct error *c_definitions_parse(struct arena *arena, const struct span *text, size_t count,
                                  const struct c_options *options,
                                  struct c_definitions **definitions)
{
    struct c_definitions *parsed =
        ARENA_NEW(arena, struct c_definitions, .unit = {.arena = arena, .options = *options});
    struct c_unit *unit = &parsed->unit;
    SCOPED_FREE c_tokens tokens = {0};

    if (count || options->include_count) {
        c_add_keywords(unit);
        c_preprocess(unit, text, count, &tokens);
        c_parse_declarations(unit, tokens.items);
    }
    if (unit->error) {
        c_definitions_free(parsed);
        return unit->error;
    }
    c_complete_tags(unit);
    *definitions = parsed;
    return NULL;
}

void c_definitions_free(struct c_definitions *definitions)
{
    if (definitions)
        map_deinit(&definitions->unit.names);
}

static const struct c_name *find_name(const struct c_unit *unit, const char *text)
{
    return c_find_name(unit, text, strlen(text));
}

static const struct type *find_tagged(struct c_unit *unit, const char *name)
{
    const struct c_name *known = find_name(unit, strchr(name, ' ') + 1);
    const struct c_tag *tag = known ? known->tag : NULL;

    if (!tag || !tag->is_defined || strcmp(tag->type->name, name) != 0 ||
        (tag->type->kind == TYPE_STRUCT && !tag->type->members))
        return NULL;

    const struct type *kernel = tag->origin == C_FROM_KERNEL ? c_kernel_type(unit, name) : NULL;

    return kernel ? kernel : tag->type;
}

/* Ends a query, which starts with no error and all of its budget. */
static bool succeeded(struct c_unit *unit)
{
    unit->work = 0;
    return !failed(TAKE(unit->error));
}

/* A name such as "unsigned long", a typedef, or a macro for one. */
static const struct type *find_spelled(struct c_unit *unit, const char *name)
{
    SCOPED_FREE c_tokens written = {0};
    SCOPED_FREE c_tokens tokens = {0};

    if (!unit->names.count)
        c_add_keywords(unit);
    c_lex_text(unit, name, (struct c_place){0}, &written);
    c_expand_tokens(unit, written.items, written.count, &tokens);
    VECTOR_PUSH(&tokens, (struct c_token){.text = ""});

    struct c_parser parser = {.unit = unit, .at = tokens.items, .mode = C_IN_SCRIPT};
    const struct type *type =
        c_starts_type(&parser, parser.at) ? c_parse_type_name(&parser).type : NULL;

    return succeeded(unit) && parser.at->kind == C_END ? type : NULL;
}

const struct type *c_find_type(struct c_definitions *definitions, const char *name)
{
    if (text_starts_with(name, "struct ") || text_starts_with(name, "union ") ||
        text_starts_with(name, "enum "))
        return find_tagged(&definitions->unit, name);
    return find_spelled(&definitions->unit, name);
}

const struct type *c_find_constant(struct c_definitions *definitions, const char *name,
                                   uint64_t *value)
{
    const struct c_name *known = find_name(&definitions->unit, name);

    if (!known || !known->constant)
        return NULL;
    *value = known->constant->value;
    return known->constant->type;
}

/* Scripts have no concatenation of adjacent strings. */
static const char *spell(struct c_unit *unit, const struct c_token *tokens)
{
    SCOPED_BUFFER(text);

    for (const struct c_token *token = tokens; token->kind != C_END; token++) {
        bool continues = token > tokens && token[-1].kind == C_STRING && *token->text == '"';

        if (continues)
            text.size--;
        else if (token > tokens && token->has_space)
            buffer_append_byte(&text, ' ');
        buffer_append(&text, token->text + continues, token->length - continues);
    }
    return arena_strdup(unit->arena, buffer_string(&text));
}

/* NULL unless the tokens are a constant integer. */
static const char *evaluate(struct c_unit *unit, const struct c_token *tokens)
{
    struct c_parser parser = {.unit = unit, .at = tokens, .mode = C_IN_SCRIPT};
    struct c_value value = c_parse_integer(&parser);

    if (!succeeded(unit) || parser.at->kind != C_END)
        return NULL;
    return arena_printf(unit->arena, value.type->is_signed ? "%" PRId64 : "%" PRIu64, value.number);
}

static const char *expand(struct c_unit *unit, struct c_name *name)
{
    struct c_token call = {name->text, name, .length = (uint32_t)strlen(name->text),
                           .kind = C_NAME};
    SCOPED_FREE c_tokens tokens = {0};

    c_expand_tokens(unit, &call, 1, &tokens);
    VECTOR_PUSH(&tokens, (struct c_token){.text = ""});
    if (unit->error && unit->options.warnings)
        warn_at(unit->options.warnings, c_span(name->macro->body->place),
                "the macro %s is malformed, or expands to more than %d tokens", name->text,
                C_WORK_LIMIT);
    if (!succeeded(unit) || tokens.count == 1)
        return NULL;

    const struct c_name *only = tokens.count == 2 ? tokens.items->name : NULL;

    /* Headers define an enumerator as itself. One that stays an enumerator can print its name. */
    if (only == name)
        return NULL;

    const char *number = only && only->constant ? NULL : evaluate(unit, tokens.items);

    return number ? number : spell(unit, tokens.items);
}

const char *c_expand_macro(struct c_definitions *definitions, const char *name)
{
    struct c_unit *unit = &definitions->unit;
    struct c_name *known = c_find_name(unit, name, strlen(name));
    int64_t value;

    unit->work = 0;
    if (known && known->macro)
        return known->macro->is_function ? NULL : expand(unit, known);
    if (unit->has_abi_constants && !(known && known->constant) && c_find_abi_constant(name, &value))
        return arena_printf(unit->arena, "%" PRId64, value);
    return NULL;
}
