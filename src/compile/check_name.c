/* What a name or a call refers to: a macro, a builtin, or a constant from C. */
#include "base/text.h"
#include "compile/builtin/builtin.h"
#include "lang/macro.h"
#include "lang/parse.h"

#include <errno.h>

#define BUILTIN_PREFIX "__builtin_"

static const char builtin_source_name[] = "<builtin>";

bool is_builtin_source(const struct source *source)
{
    return source && !strcmp(source->name, builtin_source_name);
}

static const struct type *check_expansion(struct checker *checker, struct node *node)
{
    struct node *expansion = meaning(node)->expansion;

    annotate(checker, expansion)->is_unused = meaning(node)->is_unused;
    check(checker, expansion);
    return fold_to(checker, node, expansion);
}

/* Sets the node's expansion if one of the script's macros has its name. */
static struct error *expand(struct checker *checker, const struct script *script, struct node *node)
{
    const struct macro *macro;

    TRY(macro_choose(script->macros, script->macro_count, node, &macro));
    if (!macro)
        return NULL;

    struct error *error = macro_expand(checker->arena, macro, node, ++checker->expansion_count,
                                       &meaning(node)->expansion);

    /* Going on would meet the same error in each of the recursion's branches. */
    if (error && error->number == ELOOP) {
        checker->has_hit_limit = true;
        error_free(TAKE(checker->error));
    }
    return error;
}

static struct error *expand_builtin(struct checker *checker, const struct builtin *builtin,
                                    struct node *node)
{
    VECTOR_EACH (known, &checker->builtin_scripts)
        if (known->builtin == builtin)
            return expand(checker, &known->script, node);

    const struct source *source =
        source_new(checker->arena, builtin_source_name, builtin->script, strlen(builtin->script));
    struct parse_options options = {.warnings = &checker->warnings};
    struct builtin_script parsed = {.builtin = builtin};

    TRY(parse_script(checker->arena, source, &options, &parsed.script));
    VECTOR_PUSH(&checker->builtin_scripts, parsed);
    return expand(checker, &parsed.script, node);
}

/* The text of a C macro is already expanded in full. */
static void place_at(struct checker *checker, struct node *node, struct span span)
{
    node->span = span;
    annotate(checker, node)->is_from_c = true;
    for (size_t i = 0; i < node->count; i++)
        place_at(checker, node->children[i], span);
}

static struct error *expand_c_macro(struct checker *checker, struct node *node)
{
    const char *text = c_expand_macro(checker->definitions, node->text);
    struct node *expression;

    /* Headers mark an enum's members with macros of the same name. */
    if (!text || !strcmp(text, node->text))
        return NULL;
    if (failed(parse_expression(checker->arena,
                                source_new(checker->arena, node->text, text, strlen(text)),
                                &expression)))
        return error_new("The macro %s is not an expression: %s", node->text, text);
    place_at(checker, expression, node->span);
    meaning(node)->expansion = expression;
    return NULL;
}

static const struct type *reject_unknown(struct checker *checker, const struct node *node)
{
    const char *closest = suggest_builtin(node->text);
    struct error *error = error_new(
        "Unknown %s: '%s'", node->kind == NODE_CALL ? "function" : "identifier", node->text);

    if (closest)
        error = error_hint(error, "did you mean '%s'?", closest);
    else if (node->kind == NODE_NAME)
        error = error_hint(error, "a variable starts with $ and a map with @; a constant needs its "
                                  "#include or #define");
    return reject_with(checker, node, error);
}

/* bpftrace's library includes <errno.h>, so scripts may use its names without doing so. */
static int error_number(const char *name)
{
    for (int number = 1; name[0] == 'E' && number <= EHWPOISON; number++)
        if (strerrorname_np(number) && !strcmp(strerrorname_np(number), name))
            return number;
    return 0;
}

static const struct type *check_constant(struct checker *checker, struct node *node)
{
    uint64_t number;
    const struct type *type = c_find_constant(checker->definitions, node->text, &number);

    if (!type && error_number(node->text))
        return fold_integer(checker, node, (uint64_t)error_number(node->text), false);
    if (!type)
        type = kernel_types_find_constant(checker->target->kernel, node->text, &number);
    if (!type)
        return reject_unknown(checker, node);

    /* It is as wide as can be, and like any literal takes the sign of what it meets. */
    struct type *wide = type_variant(checker->arena, type);

    wide->size = wide->alignment = 8;
    wide->is_signed = type->is_signed && (int64_t)number < 0;
    wide->is_flexible = (int64_t)number >= 0;
    return fold_typed(checker, node, number, wide);
}

const struct type *check_name(struct checker *checker, struct node *node)
{
    struct meaning *own = meaning(node);
    struct error *error = NULL;

    /* With this before its name, a builtin is reached even where a macro overrides it. */
    if (text_starts_with(node->text, BUILTIN_PREFIX) &&
        find_builtin(node->text + strlen(BUILTIN_PREFIX))) {
        node->text += strlen(BUILTIN_PREFIX);
        own->skips_macros = true;
    }

    const struct builtin *builtin = own->builtin ? own->builtin : find_builtin(node->text);

    if (!own->expansion && !own->skips_macros && !is_builtin_source(node->span.source))
        error = expand(checker, checker->script, node);
    if (builtin)
        error_free(TAKE(error)); /* a macro overrides a builtin only where it fits */
    if (builtin && builtin->script && !own->expansion)
        error = expand_builtin(checker, builtin, node);
    if (!builtin && !error && !own->expansion && !own->is_from_c && node->kind == NODE_NAME)
        error = expand_c_macro(checker, node);
    if (error)
        return reject_with(checker, node, error);
    if (own->expansion)
        return check_expansion(checker, node);
    if (builtin)
        return check_builtin(checker, node, builtin);
    return node->kind == NODE_NAME ? check_constant(checker, node) : reject_unknown(checker, node);
}
