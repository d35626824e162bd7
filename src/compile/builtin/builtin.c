/* The table of builtins, and what they have in common. */
#include "compile/builtin/builtin.h"

#include "base/suggestion.h"

static const struct builtin_group *const groups[] = {
    &task_builtins, &probe_builtins,   &output_builtins,       &aggregation_builtins,
    &map_builtins,  &string_builtins,  &name_builtins,         &symbol_builtins,
    &time_builtins, &network_builtins, &compile_time_builtins, &unsafe_builtins,
};

#define EACH_BUILTIN(builtin)                                 \
    for (size_t group = 0; group < COUNT_OF(groups); group++) \
        for (const struct builtin *builtin = groups[group]->builtins; builtin->name; builtin++)

static bool has_name(const struct builtin *builtin, const char *name)
{
    size_t length = strlen(builtin->name);

    if (!builtin->is_numbered)
        return !strcmp(builtin->name, name);
    return !strncmp(builtin->name, name, length) && name[length] &&
           !name[length + strspn(name + length, "0123456789")];
}

const struct builtin *find_builtin(const char *name)
{
    EACH_BUILTIN(builtin)
    if (builtin->name[0] == name[0] && has_name(builtin, name))
        return builtin;
    return NULL;
}

const char *suggest_builtin(const char *name)
{
    struct suggestion suggestion = {.typed = name};

    EACH_BUILTIN(builtin)
    if (!builtin->is_numbered)
        suggestion_consider(&suggestion, builtin->name);
    return suggestion.best;
}

void compile_append_reference(struct buffer *out)
{
    EACH_BUILTIN(builtin)
    {
        if (builtin == groups[group]->builtins)
            buffer_printf(out, "%s### %s\n\n| builtin | meaning |\n|---|---|\n", group ? "\n" : "",
                          groups[group]->title);
        buffer_printf(out, "| `%s` | %s |\n", builtin->usage, builtin->help);
    }
}

bool is_call_of(const struct node *node, const char *name)
{
    return node->meaning && meaning(node)->builtin && !strcmp(meaning(node)->builtin->name, name);
}

const char *text_argument(const struct node *call, size_t index)
{
    return resolved(call->children[index])->text;
}

uint64_t number_argument(const struct node *call, size_t index, uint64_t otherwise)
{
    return index < call->count ? resolved(call->children[index])->number : otherwise;
}

int check_keyword(struct checker *checker, struct node *argument, const char *const *words)
{
    SCOPED_BUFFER(choices);

    for (int i = 0; words[i]; i++) {
        if (argument->kind == NODE_NAME && !strcmp(argument->text, words[i]))
            return i;
        buffer_printf(&choices, "%s%s", i ? ", " : "", words[i]);
    }
    reject(checker, argument, "Expected one of: %s", buffer_string(&choices));
    return -1;
}

/* What the argument should have been, or NULL if it is that. */
static const char *misfit(const struct node *argument, enum parameter_kind kind)
{
    const struct type *type = argument->type;
    const struct node *number = literal_of(argument, NODE_INTEGER);

    switch (kind) {
    case PARAMETER_NUMBER:
        return is_number(type) ? NULL : "an integer";
    case PARAMETER_ADDRESS:
        return is_number(type) || type->kind == TYPE_STRING || type->kind == TYPE_ARRAY
                   ? NULL
                   : "a pointer, string or array";
    case PARAMETER_STRING:
        return type->kind == TYPE_STRING ? NULL : "a string";
    case PARAMETER_TEXT:
        return literal_of(argument, NODE_STRING) ? NULL : "a string literal";
    case PARAMETER_COUNT:
        return number && !number->is_negative ? NULL : "a non-negative literal";
    default:
        return NULL;
    }
}

static bool reject_call(struct checker *checker, const struct node *node,
                        const struct builtin *builtin, struct error *error)
{
    return reject_with(checker, node, error_hint(error, "it is %s", builtin->usage));
}

static bool check_argument(struct checker *checker, struct node *call, size_t index,
                           enum parameter_kind kind)
{
    struct node *argument = call->children[index];

    if (kind == PARAMETER_OWN)
        return true;
    if (!check_value(checker, argument))
        return false;

    const char *parameter = parameter_text(checker, argument);

    if (parameter && (kind == PARAMETER_TEXT || kind == PARAMETER_STRING))
        argument->type = fold_string(checker, argument, parameter);

    const char *expected = misfit(argument, kind);

    return !expected ||
           reject_call(checker, argument, meaning(call)->builtin,
                       error_new("%s() expects %s as argument %zu (%s provided)", call->text,
                                 expected, index + 1, NAME_OF(argument->type)));
}

static bool check_arguments(struct checker *checker, struct node *call,
                            const struct builtin *builtin)
{
    size_t most = 0;
    bool are_known = true;

    while (most < COUNT_OF(builtin->parameters) && builtin->parameters[most])
        most++;

    size_t least = most - builtin->optional;
    size_t bound = call->count < least ? least : most;

    if (call->count < least || (call->count > most && !builtin->is_variadic))
        return reject_call(checker, call, builtin,
                           error_new("%s() %s %zu argument%s (%zu provided)", call->text,
                                     call->count < least ? "requires at least" : "takes up to",
                                     bound, bound == 1 ? "" : "s", call->count));
    for (size_t i = 0; i < call->count; i++)
        are_known &=
            check_argument(checker, call, i, i < most ? builtin->parameters[i] : PARAMETER_ANY);
    return are_known;
}

static const struct type *result_type(enum result_kind result)
{
    if (result == RESULT_VOID || result == RESULT_BOOL)
        return type_simple(result == RESULT_VOID ? TYPE_VOID : TYPE_BOOL);
    return type_integer(result == RESULT_UINT32 ? 4 : 8, result == RESULT_INT64);
}

const struct type *check_builtin(struct checker *checker, struct node *call,
                                 const struct builtin *builtin)
{
    enum probe_kind kind = current_point(checker)->kind;

    meaning(call)->builtin = builtin;
    if (builtin->is_unsafe && !checker->options->allows_unsafe)
        return reject(checker, call, "%s() is unsafe. To use you need the --unsafe flag",
                      call->text);
    if (builtin->probes && !(builtin->probes & 1U << kind))
        return reject(checker, call, "%s can not be used with \"%s\" probes", call->text,
                      probe_kind_name(kind));
    if (!check_arguments(checker, call, builtin) && builtin->check)
        return NULL;
    return builtin->check ? builtin->check(checker, call) : result_type(builtin->result);
}

struct value emit_builtin(struct emitter *emitter, const struct node *call)
{
    const struct builtin *builtin = meaning(call)->builtin;

    if (builtin->helper)
        return word_value(call->type, ir_call_helper(emitter->function, builtin->helper,
                                                     (struct ir_arguments){{0}}));
    if (builtin->compute)
        return word_value(call->type, builtin->compute(emitter, call));
    if (builtin->emit)
        return builtin->emit(emitter, call);
    builtin->perform(emitter, call);
    return (struct value){.type = call->type};
}

bool check_unstable(struct checker *checker, const struct node *call, enum tolerance tolerance)
{
    if (tolerance == TOLERANCE_ERROR)
        return reject(checker, call,
                      "%s feature is not enabled. To enable this unstable feature, set the config "
                      "flag to enable. unstable_%s=enable",
                      call->text, call->text);
    return true;
}
