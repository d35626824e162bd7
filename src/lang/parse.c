/* The top level of a script, and the parser's entry points. */
#include "base/text.h"
#include "lang/import.h"
#include "lang/macro.h"
#include "lang/parser.h"

enum {
    MACRO_LIMIT = 4096,
    IMPORT_DEPTH_LIMIT = 64,
};

/* What a script and its imports have declared so far. */
struct gathering {
    const struct parse_options *options;
    struct importer importer;
    unsigned import_depth;
    size_t size;
    struct config config;
    VECTOR(struct span) c_text;
    VECTOR(struct clause) clauses;
    VECTOR(struct macro) macros;
    VECTOR(struct map_declaration) maps;
};

static void gathering_deinit(struct gathering *gathering)
{
    importer_deinit(&gathering->importer);
    VECTOR_FREE(&gathering->c_text);
    VECTOR_FREE(&gathering->clauses);
    VECTOR_FREE(&gathering->macros);
    VECTOR_FREE(&gathering->maps);
}

static struct error *parse_file(struct gathering *gathering, const struct source *source,
                                token_log *log);

static struct span whole(const struct source *source)
{
    return (struct span){.source = source, .end = (uint32_t)source->size};
}

/* setting = WORD "=" (WORD | NUMBER | STRING) */
static void rule_setting(struct parser *parser, struct gathering *gathering)
{
    uint32_t start = parser->token.start;
    const char *name = parser_take_text(parser, TOKEN_WORD, "a setting's name");
    const char *advice = NULL;

    parser_expect(parser, "=", ROLE_PLAIN);

    enum token_kind kind = parser->token.kind;
    const char *value =
        kind == TOKEN_STRING
            ? rule_string(parser)->text
            : parser_take_text(parser, kind == TOKEN_NUMBER ? kind : TOKEN_WORD, "a value");
    struct span span = parser_span(parser, start);

    if (parser->error || parser->log)
        return;

    struct error *error = gathering->import_depth
                              ? error_hint(error_new("invalid `config` within import"),
                                           "move it to the script that you run")
                              : config_set(&gathering->config, name, value, &advice);

    if (error)
        parser_fail(parser, error_locate(error, span));
    else if (advice && *advice)
        warn_at(gathering->options->warnings, span, "%s has been renamed, please use %s", name,
                advice);
    else if (advice)
        warn_at(gathering->options->warnings, span, "%s is deprecated and has no effect", name);
}

/* config = "config" "=" "{" [ setting { ";" setting } [ ";" ] ] "}" */
static void rule_config(struct parser *parser, struct gathering *gathering)
{
    parser_take(parser, ROLE_PLAIN);
    parser_expect(parser, "=", ROLE_PLAIN);
    parser_expect(parser, "{", ROLE_BLOCK_OPEN);
    while (parser_before(parser, "}")) {
        parser->starts_statement = true;
        rule_setting(parser, gathering);
        if (!parser_at(parser, "}"))
            parser_expect(parser, ";", ROLE_SUFFIX);
    }
    parser_expect(parser, "}", ROLE_BLOCK_CLOSE);
}

static struct error *import(struct gathering *gathering, struct span span, const char *name)
{
    SCOPED_FREE source_list sources = {0};
    struct error *error = importer_read(&gathering->importer, span.source, name, &sources);

    if (error)
        return error_locate(error, span);
    if (gathering->import_depth == IMPORT_DEPTH_LIMIT)
        return error_at(span, "imports are nested deeper than the limit of %d", IMPORT_DEPTH_LIMIT);
    for (size_t i = 0; i < sources.count; i++) {
        if (text_ends_with(sources.items[i]->name, ".h")) {
            VECTOR_PUSH(&gathering->c_text, whole(sources.items[i]));
            continue;
        }
        gathering->size += sources.items[i]->size;
        if (gathering->size > SCRIPT_SIZE_LIMIT)
            return error_at(span, "this import takes the script past the limit of %d MiB",
                            SCRIPT_SIZE_LIMIT >> 20);
        gathering->import_depth++;
        TRY(parse_file(gathering, sources.items[i], NULL));
        gathering->import_depth--;
    }
    return NULL;
}

/* import = "import" STRING ";" */
static void rule_import(struct parser *parser, struct gathering *gathering)
{
    uint32_t start = parser->token.start;

    parser_take(parser, ROLE_PLAIN);

    const char *name = rule_string(parser)->text;
    struct span span = parser_span(parser, start);

    parser_expect(parser, ";", ROLE_SUFFIX);
    if (!parser->error && !parser->log)
        parser_fail(parser, import(gathering, span, name));
}

/* macro_parameter = VARIABLE | MAP | WORD */
static struct node *rule_macro_parameter(struct parser *parser)
{
    enum token_kind kind = parser->token.kind;

    return rule_leaf(parser, kind == TOKEN_VARIABLE ? NODE_VARIABLE
                             : kind == TOKEN_MAP    ? NODE_MAP
                                                    : NODE_NAME);
}

static struct error *check_macro(const struct gathering *gathering, const struct macro *macro)
{
    SCOPED_BUFFER(position);

    if (gathering->macros.count == MACRO_LIMIT)
        return error_at(macro->span, "there are more macros than the limit of %d", MACRO_LIMIT);
    for (size_t i = 0; i < macro->parameter_count; i++) {
        const struct node *parameter = macro->parameters[i];

        for (size_t j = 0; j < i; j++) {
            if (!strcmp(parameter->text, macro->parameters[j]->text))
                return error_at(parameter->span, "%s() already has a parameter named %s",
                                macro->name, parameter->text);
        }
    }
    VECTOR_EACH (earlier, &gathering->macros) {
        if (strcmp(earlier->name, macro->name) != 0 ||
            !macro_fits(earlier, macro->parameters, macro->parameter_count))
            continue;
        span_append_position(&position, earlier->span);
        return error_hint(error_at(macro->span, "Redefinition of macro: %s", macro->name),
                          "the one at %s would take all its calls", buffer_string(&position));
    }
    return NULL;
}

/* macro = "macro" WORD [ "(" [ macro_parameter { "," macro_parameter } ] ")" ] block */
static void rule_macro(struct parser *parser, struct gathering *gathering)
{
    SCOPED_FREE node_list parameters = {0};
    uint32_t start = parser->token.start;
    struct macro macro = {0};

    parser_take(parser, ROLE_PLAIN);
    macro.name = parser_take_text(parser, TOKEN_WORD, "the macro's name");
    macro.span = parser_span(parser, start);
    if (parser_accept(parser, "(", ROLE_JOINING))
        parser_list(parser, rule_macro_parameter, ")", &parameters);
    macro.parameters =
        parser_node(parser, NODE_TUPLE, start, parameters.items, parameters.count)->children;
    macro.parameter_count = parameters.count;
    if (!parser->error)
        parser_fail(parser, check_macro(gathering, &macro));
    parser->macro = &macro;
    macro.body = rule_body(parser);
    parser->macro = NULL;
    VECTOR_PUSH(&gathering->macros, macro);
}

/* typed_parameter = VARIABLE ":" type */
static struct node *rule_typed_parameter(struct parser *parser)
{
    rule_leaf(parser, NODE_VARIABLE);
    parser_expect(parser, ":", ROLE_SUFFIX);
    return rule_type(parser);
}

/* function = "fn" WORD "(" [ typed_parameter { "," typed_parameter } ] ")" ":" type block
 * The language has no way yet to call one. */
static void rule_function(struct parser *parser, struct gathering *gathering)
{
    SCOPED_FREE node_list parameters = {0};

    parser_take(parser, ROLE_PLAIN);

    const struct node *name = rule_leaf(parser, NODE_NAME);

    parser_expect(parser, "(", ROLE_JOINING);
    parser_list(parser, rule_typed_parameter, ")", &parameters);
    parser_expect(parser, ":", ROLE_SUFFIX);
    rule_type(parser);
    rule_body(parser);
    if (!parser->error)
        warn_at(gathering->options->warnings, name->span,
                "a function cannot be called, so %s is ignored; make it a macro", name->text);
}

/* map_declaration = "let" MAP "=" WORD "(" NUMBER ")" */
static void rule_map_declaration(struct parser *parser, struct gathering *gathering)
{
    uint32_t start = parser->token.start;
    struct map_declaration map;

    parser_take(parser, ROLE_PLAIN);
    if (parser->token.kind != TOKEN_MAP)
        parser_fail_expecting(parser, "a map", "outside a probe, write: let @name = hash(100);");
    map.name = parser_take_text(parser, TOKEN_MAP, "a map");
    parser_expect(parser, "=", ROLE_PLAIN);
    map.kind = parser_take_text(parser, TOKEN_WORD, "a kind of map, such as hash");
    parser_expect(parser, "(", ROLE_JOINING);
    map.capacity = rule_integer(parser)->number;
    parser_expect(parser, ")", ROLE_SUFFIX);
    map.span = parser_span(parser, start);
    VECTOR_PUSH(&gathering->maps, map);
}

/* c_section = c_text { c_text }, up to where every #if is closed */
static void rule_c_section(struct parser *parser, struct gathering *gathering)
{
    static const struct source semicolon = {"stdin", ";", 1};
    unsigned open_conditionals = 0;
    bool lacks_semicolon;

    do {
        if (!parser_at_c_text(parser))
            parser_fail_expecting(parser, "#endif",
                                  "#if can enclose only C; for actions, use if comptime");
        if (parser->error)
            return;
        parser->starts_statement = true;
        VECTOR_PUSH(&gathering->c_text, rule_c_text(parser, &open_conditionals, &lacks_semicolon));
        if (lacks_semicolon)
            VECTOR_PUSH(&gathering->c_text, whole(&semicolon));
    } while (open_conditionals);
}

/* declaration = macro | function | map_declaration | clause */
static void rule_declaration(struct parser *parser, struct gathering *gathering)
{
    if (parser_at(parser, "config") || parser_at(parser, "import"))
        parser_fail(parser, error_at(parser_next_span(parser),
                                     "syntax: %s must appear before probes and macros",
                                     parser_at(parser, "config") ? "config" : "import"));
    else if (parser_at(parser, "macro"))
        rule_macro(parser, gathering);
    else if (parser_at(parser, "fn"))
        rule_function(parser, gathering);
    else if (parser_at(parser, "let"))
        rule_map_declaration(parser, gathering);
    else
        VECTOR_PUSH(&gathering->clauses, rule_clause(parser, gathering->options));
}

/* script = [ "#!" REST_OF_LINE ] { c_section | config | import } { c_section | declaration }
 * A semicolon may follow any of them. */
static void rule_script(struct parser *parser, struct gathering *gathering)
{
    const char *first = parser->source->text + parser->token.start;
    bool is_preamble = true;

    if (parser_at(parser, "#") && first[1] == '!')
        parser_take_until(parser, parser->token.start + (uint32_t)strcspn(first, "\n"),
                          ROLE_C_TEXT);
    while (parser->token.kind != TOKEN_END) {
        parser->starts_statement = true;
        if (parser_at_c_text(parser)) {
            rule_c_section(parser, gathering);
            continue;
        }
        if (is_preamble && parser_at(parser, "config")) {
            rule_config(parser, gathering);
        } else if (is_preamble && parser_at(parser, "import")) {
            rule_import(parser, gathering);
        } else {
            is_preamble = false;
            rule_declaration(parser, gathering);
        }
        parser_accept(parser, ";", ROLE_SUFFIX);
    }
}

static struct error *parse_file(struct gathering *gathering, const struct source *source,
                                token_log *log)
{
    struct parser parser = parser_start(gathering->importer.arena, source);

    parser.log = log;
    if (!parser.error)
        rule_script(&parser, gathering);
    return parser.error;
}

struct error *parse_script(struct arena *arena, const struct source *source,
                           const struct parse_options *options, struct script *script)
{
    CLEANUP(gathering_deinit)
    struct gathering gathering = {
        .options = options,
        .importer = {.arena = arena, .script = source, .archive = options->archive},
        .size = source->size,
        .config = config_defaults(),
    };

    if (!strncmp(source->text, "\xff\xfe", 2) || !strncmp(source->text, "\xfe\xff", 2))
        return error_hint(error_new("%s is in UTF-16", source->name), "save it as UTF-8");
    TRY(parse_file(&gathering, source, NULL));
    TRY(config_read_environment(&gathering.config, options->environment));
    *script = (struct script){
        .config = gathering.config,
        .c_text = ARENA_ITEMS(arena, &gathering.c_text),
        .c_text_count = gathering.c_text.count,
        .clauses = ARENA_ITEMS(arena, &gathering.clauses),
        .clause_count = gathering.clauses.count,
        .macros = ARENA_ITEMS(arena, &gathering.macros),
        .macro_count = gathering.macros.count,
        .maps = ARENA_ITEMS(arena, &gathering.maps),
        .map_count = gathering.maps.count,
    };
    return NULL;
}

struct error *parse_tokens(struct arena *arena, const struct source *source, token_log *log)
{
    struct parse_options options = {0};
    CLEANUP(gathering_deinit)
    struct gathering gathering = {.options = &options, .importer = {.arena = arena}};

    return parse_file(&gathering, source, log);
}

struct error *parse_expression(struct arena *arena, const struct source *source,
                               struct node **expression)
{
    struct parser parser = parser_start(arena, source);

    *expression = rule_expression(&parser);
    if (parser.token.kind != TOKEN_END)
        parser_fail_expecting(&parser, "the end of the expression", NULL);
    return parser.error;
}

bool parse_integer(const char *text, uint64_t *number, bool *is_negative)
{
    bool has_minus = *text == '-';
    uint64_t magnitude;

    text += has_minus || *text == '+';
    if (literal_read_integer(text, strlen(text), &magnitude) ||
        (has_minus && magnitude > (uint64_t)INT64_MAX + 1))
        return false;
    *is_negative = has_minus && magnitude;
    *number = has_minus ? -magnitude : magnitude;
    return true;
}
