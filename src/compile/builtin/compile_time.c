/* Builtins that are answered while compiling. */
#include "compile/builtin/builtin.h"
#include "lang/format_string.h"
#include "lang/parse.h"

static const struct type *check_kind(struct checker *checker, struct node *call)
{
    const struct type *type = call->children[0]->type;
    enum type_kind kind = is_call_of(call, "is_str")     ? TYPE_STRING
                          : is_call_of(call, "is_ptr")   ? TYPE_POINTER
                          : is_call_of(call, "is_array") ? TYPE_ARRAY
                                                         : TYPE_INTEGER;

    return fold_boolean(checker, call,
                        type->kind == kind &&
                            !(is_call_of(call, "is_unsigned_integer") && type->is_signed));
}

static const struct type *check_is_literal(struct checker *checker, struct node *call)
{
    return fold_boolean(checker, call, is_literal(call->children[0]));
}

static void append_literal(struct buffer *out, const struct node *literal)
{
    if (literal->kind == NODE_STRING)
        buffer_append_string(out, literal->text);
    else if (literal->kind == NODE_BOOLEAN)
        buffer_append_string(out, literal->number ? "true" : "false");
    else
        buffer_printf(out, literal->is_negative ? "%lld" : "%llu",
                      (unsigned long long)literal->number);
}

static const struct type *check_fail(struct checker *checker, struct node *call)
{
    SCOPED_BUFFER(message);
    struct format_string format;

    if (!check_format(checker, call) ||
        failed(format_string_parse(checker->arena, text_argument(call, 0), &format)))
        return NULL;
    if (checker->is_dead)
        return fold_to_nothing(checker, call);
    for (size_t i = 0; i < format.count; i++) {
        buffer_append(&message, format.pieces[i].text, format.pieces[i].text_size);
        if (i >= format.argument_count)
            continue;
        if (resolved(call->children[i + 1])->kind > NODE_STRING)
            return reject(checker, call->children[i + 1], "fail() arguments need to be literals");
        append_literal(&message, resolved(call->children[i + 1]));
    }
    return reject(checker, call, "%s", buffer_string(&message));
}

/* The last one given wins. A bare name gives NULL. */
static bool find_option(const struct compile_options *options, const char *name, const char **value)
{
    size_t length = strlen(name);

    for (size_t i = options->named_parameter_count; i--;) {
        const char *given = options->named_parameters[i];

        if (!strncmp(given, name, length) && (!given[length] || given[length] == '=')) {
            *value = given[length] ? given + length + 1 : NULL;
            return true;
        }
    }
    return false;
}

static const struct type *option_type(struct checker *checker, const struct node *fallback)
{
    if (!fallback || fallback->kind == NODE_BOOLEAN)
        return type_simple(TYPE_BOOL);
    if (fallback->kind == NODE_STRING)
        return type_string(checker->arena, 0);
    return type_integer(8, fallback->type->is_signed);
}

static bool declare_option(struct checker *checker, const struct node *call,
                           struct named_parameter option)
{
    VECTOR_EACH (known, &checker->named_parameters) {
        if (strcmp(known->name, option.name) != 0)
            continue;
        if (strcmp(known->default_text, option.default_text) != 0)
            return reject(checker, call,
                          "Command line option '%s' needs to have the same default value in all "
                          "places it is used",
                          option.name);
        known->description = known->description ? known->description : option.description;
        return true;
    }
    VECTOR_PUSH(&checker->named_parameters, option);
    return true;
}

static const struct type *fold_option(struct checker *checker, struct node *call,
                                      const struct named_parameter *option, const char *value)
{
    const char *problem = "requires a value";
    uint64_t number;
    bool is_negative;

    if (option->type->kind == TYPE_BOOL) {
        bool is_true = !value || !strcasecmp(value, "true") || !strcmp(value, "1");

        if (is_true || !strcasecmp(value, "false") || !strcmp(value, "0"))
            return fold_boolean(checker, call, is_true);
        problem = "expects a boolean (e.g. 'true')";
    } else if (value && option->type->kind == TYPE_STRING) {
        return fold_string(checker, call, value);
    } else if (value) {
        if (parse_integer(value, &number, &is_negative))
            return fold_typed(checker, call, number,
                              is_negative           ? type_integer(8, true)
                              : (int64_t)number < 0 ? uint64_type()
                                                    : option->type);
        problem = "invalid integer";
    }
    if (!checker->error)
        checker->error = error_new("program command line option --%s %s (value: %s)", option->name,
                                   problem, value ? value : "none");
    return NULL;
}

static const struct type *check_getopt(struct checker *checker, struct node *call)
{
    const struct node *fallback = call->count > 1 ? resolved(call->children[1]) : NULL;
    SCOPED_BUFFER(text);
    const char *value;

    if (fallback && fallback->kind > NODE_STRING)
        return reject(checker, call->children[1],
                      "getopt() expects an integer, string or bool literal as its default");
    if (fallback)
        append_literal(&text, fallback);

    struct named_parameter option = {
        .name = text_argument(call, 0),
        .description = call->count > 2 ? text_argument(call, 2) : NULL,
        .type = option_type(checker, fallback),
        .default_text = fallback ? arena_strdup(checker->arena, buffer_string(&text)) : "false",
    };

    if (!declare_option(checker, call, option))
        return NULL;
    return fold_option(checker, call, &option,
                       find_option(checker->options, option.name, &value) ? value
                                                                          : option.default_text);
}

static const struct type *check_kfunc(struct checker *checker, struct node *call)
{
    const struct target *target = checker->target;
    struct kernel_function function;
    bool exists =
        kernel_types_find_function(target->kernel, NULL, text_argument(call, 0), &function);

    return fold_boolean(checker, call,
                        exists && (is_call_of(call, "kfunc_exist") ||
                                   target->allows_kernel_function(
                                       target->self, current_point(checker), function.btf_id)));
}

static const struct type *check_default_length(struct checker *checker, struct node *call)
{
    return fold_integer(checker, call, checker->config->max_strlen, false);
}

#define ASKS_KIND .parameters = {PARAMETER_ANY}, .check = check_kind

static const struct builtin builtins[] = {
    {.name = "getopt",
     .usage = "getopt(\"name\"[, default[, \"description\"]])",
     .help = "The option `--name` after `--`, of its default's type, or else a bool",
     .parameters = {PARAMETER_TEXT, PARAMETER_ANY, PARAMETER_TEXT},
     .optional = 2,
     .check = check_getopt},
    {.name = "fail",
     .usage = "fail(\"format\", ...)",
     .help = "Stops compiling, unless its branch is never taken",
     .parameters = {PARAMETER_TEXT},
     .is_variadic = true,
     .check = check_fail},
    {.name = "static_assert",
     .usage = "static_assert(condition, \"message\")",
     .help = "Stops compiling unless it holds",
     .script = "macro static_assert(condition, message) {"
               "  if comptime (!condition) { fail(\"%s\", message); }"
               "}"},
    {.name = "assert_str",
     .usage = "assert_str(value)",
     .help = "Stops compiling unless it is a string, or an array of or pointer to bytes",
     .script =
         "macro assert_str(value) {"
         "  if comptime (is_array(value) || is_ptr(value)) {"
         "    static_assert(sizeof(value[0]) == 1, \"a string-like value is made of chars\");"
         "  } else {"
         "    static_assert(is_str(value), \"a string-like value is a string, array or pointer\");"
         "  }"
         "}"},
    {.name = "is_str", .usage = "is_str(value)", .help = "Whether it is a string", ASKS_KIND},
    {.name = "is_ptr", .usage = "is_ptr(value)", .help = "Whether it is a pointer", ASKS_KIND},
    {.name = "is_array", .usage = "is_array(value)", .help = "Whether it is an array", ASKS_KIND},
    {.name = "is_integer",
     .usage = "is_integer(value)",
     .help = "Whether it is an integer",
     ASKS_KIND},
    {.name = "is_unsigned_integer",
     .usage = "is_unsigned_integer(value)",
     .help = "Whether it is one without a sign",
     ASKS_KIND},
    {.name = "is_literal",
     .usage = "is_literal(value)",
     .help = "Whether it is known while compiling",
     .parameters = {PARAMETER_ANY},
     .check = check_is_literal},
    {.name = "default_str_length",
     .usage = "default_str_length",
     .help = "The setting max_strlen",
     .check = check_default_length},
    {.name = "kfunc_exist",
     .usage = "kfunc_exist(\"name\")",
     .help = "Whether the kernel has the function",
     .parameters = {PARAMETER_TEXT},
     .check = check_kfunc},
    {.name = "kfunc_allowed",
     .usage = "kfunc_allowed(\"name\")",
     .help = "Whether this kind of probe may call it",
     .parameters = {PARAMETER_TEXT},
     .check = check_kfunc},
    {0},
};

const struct builtin_group compile_time_builtins = {"While compiling", builtins};
