#include "mcp/catalogue.h"

#include "api/arguments.h"
#include "api/openapi.h"
#include "base/text.h"
#include "mcp/answer.h"

enum {
    FAILURE_TEXT_LIMIT = 700
};

static const struct tool *const groups[] = {
    overview_tools, ranking_tools, comparing_tools, source_tools,  health_tools,
    device_tools,   file_tools,    fleet_tools,     tracing_tools,
};

static const char *const response_formats[] = {"markdown", "json", NULL};

static const struct parameter common_parameters[] = {
    {"response_format", PARAMETER_STRING, .fallback = "markdown", .choices = response_formats},
    {"max_tokens", PARAMETER_INTEGER, "The answer's size", .fallback = "2000", .minimum = 500,
     .maximum = 20000},
    {0},
};

static const struct tool *tool_at(size_t index)
{
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        for (const struct tool *tool = groups[i]; tool->name; tool++)
            if (index-- == 0)
                return tool;
    return NULL;
}

/* So that a tool's arguments are checked and described as an operation's are. */
static struct operation signature_of(const struct tool *tool)
{
    struct operation signature = {.name = tool->name};

    for (size_t i = 0; i < TOOL_LIST_LIMIT; i++)
        signature.parameters[i] = tool->parameters[i];
    signature.parameters[TOOL_LIST_LIMIT] = common_parameters;
    return signature;
}

static enum tool_effect effect_of(const struct toolbox *toolbox, const struct tool *tool)
{
    return tool->effect == EFFECT_IMPORTS && !toolbox->keeps_recordings ? EFFECT_READS
                                                                        : tool->effect;
}

/* NULL when it is on offer. */
static const char *why_withheld(const struct toolbox *toolbox, const struct tool *tool)
{
    if (toolbox->is_read_only && effect_of(toolbox, tool) != EFFECT_READS)
        return "with --read-only";
    return tool->effect == EFFECT_TRACES && !toolbox->allows_trace ? "without --allow-trace" : NULL;
}

static json_t *input_schema(const struct toolbox *toolbox, const struct tool *tool)
{
    struct operation signature = signature_of(tool);
    json_t *schema = json_pack("{ss}", "type", "object");
    json_t *properties = add_member(schema, "properties", json_object());
    json_auto_t *required = json_array();
    const struct parameter *parameter;

    for (size_t i = 0; (parameter = parameter_at(&signature, i)); i++) {
        json_t *property = add_member(properties, parameter->name, parameter_schema(parameter));

        if (parameter->help)
            set_member(property, "description", prefixed_text(toolbox, parameter->help));
        if (parameter->is_required)
            json_array_append_new(required, json_string(parameter->name));
    }
    if (json_array_size(required))
        json_object_set(schema, "required", required);
    return schema;
}

static json_t *field_schema(const struct field *field)
{
    static const char *const types[] = {
        [FIELD_TEXT] = "string",  [FIELD_COUNT] = "integer", [FIELD_NUMBER] = "number",
        [FIELD_FLAG] = "boolean", [FIELD_OBJECT] = "object",
    };

    if (types[field->type])
        return json_pack("{ss}", "type", types[field->type]);
    if (field->type != FIELD_ROWS)
        return json_pack("{ss s{ss}}", "type", "array", "items", "type", "string");

    json_t *properties = json_object();

    for (const struct field *column = field->columns; column->name; column++)
        set_member(properties, column->name, field_schema(column));
    return json_pack("{ss s{ss so}}", "type", "array", "items", "type", "object", "properties",
                     properties);
}

static json_t *output_schema(const struct tool *tool)
{
    static const struct field page_fields[] = {
        {.name = "total", FIELD_COUNT},   {.name = "shown", FIELD_COUNT},
        {.name = "offset", FIELD_COUNT},  {.name = "next_offset", FIELD_COUNT},
        {.name = "has_more", FIELD_FLAG}, {0},
    };
    json_auto_t *pages = field_schema(&(struct field){"", FIELD_ROWS, page_fields});
    struct operation signature = signature_of(tool);
    json_t *properties = json_object();
    const struct field *field;

    for (size_t i = 0; (field = tool_field_at(tool, i)); i++)
        set_member(properties, field->name, field_schema(field));
    if (parameter_named(&signature, "offset"))
        copy_member_as(properties, "page", pages, "items");
    set_member(properties, "notes", field_schema(&(struct field){.type = FIELD_LINES}));
    return json_pack("{ss so s[s]}", "type", "object", "properties", properties, "required",
                     "notes");
}

/* Only a script can do harm: it runs in the kernel, on the paths of every process. */
static json_t *hints_of(const struct toolbox *toolbox, const struct tool *tool)
{
    enum tool_effect effect = effect_of(toolbox, tool);
    bool only_reads = effect == EFFECT_READS || effect == EFFECT_ASKS_DEVICE;

    return json_pack("{ss sb sb sb sb}", "title", tool->title, "readOnlyHint", only_reads,
                     "destructiveHint", effect == EFFECT_TRACES, "idempotentHint", only_reads,
                     "openWorldHint", effect == EFFECT_CONTROLS || effect == EFFECT_TRACES);
}

json_t *catalogue_list(const struct toolbox *toolbox, const struct revision *revision)
{
    json_t *list = json_array();
    const struct tool *tool;

    for (size_t i = 0; (tool = tool_at(i)); i++) {
        if (why_withheld(toolbox, tool))
            continue;

        json_t *entry = json_pack(
            "{so so so}", "name", json_sprintf("%s%s", toolbox->prefix, tool->name), "description",
            prefixed_text(toolbox, tool->description), "inputSchema", input_schema(toolbox, tool));

        if (revision->has_hints)
            set_member(entry, "annotations", hints_of(toolbox, tool));
        if (revision->has_structure) {
            set_member(entry, "title", json_string(tool->title));
            set_member(entry, "outputSchema", output_schema(tool));
        }
        json_array_append_new(list, entry);
    }
    return list;
}

struct error *catalogue_find(const struct toolbox *toolbox, const char *name,
                             const struct tool **tool)
{
    bool has_prefix = text_starts_with(name, toolbox->prefix);

    for (size_t i = 0; has_prefix && (*tool = tool_at(i)); i++) {
        if (strcmp((*tool)->name, name + strlen(toolbox->prefix)) != 0)
            continue;

        const char *reason = why_withheld(toolbox, *tool);

        return reason
                   ? error_usage("%s is not offered, as 'hotline mcp' was started %s", name, reason)
                   : NULL;
    }
    return error_usage("Unknown tool: %.100s", name);
}

/* An argument that was ignored would leave its sender with figures about something else. */
static struct error *check_arguments(const struct tool *tool, json_t *given, json_t *checked)
{
    struct operation signature = signature_of(tool);
    const struct parameter *parameter;
    SCOPED_BUFFER(names);

    for (size_t i = 0; (parameter = parameter_at(&signature, i)); i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", parameter->name);
    for (void *at = json_object_iter(given); at; at = json_object_iter_next(given, at))
        if (!parameter_named(&signature, json_object_iter_key(at)))
            return error_hint(error_usage("%.100s: no such argument", json_object_iter_key(at)),
                              "one of %s", buffer_string(&names));
    return arguments_check(&signature, given, checked);
}

static void append_sentence(struct buffer *out, char *text)
{
    for (char *at = text; (at = strchr(at, '\n'));)
        *at = ' ';
    append_shortened(out, text, FAILURE_TEXT_LIMIT);
}

static json_t *text_result(struct buffer *text)
{
    return json_pack("{s[{ss ss}]}", "content", "type", "text", "text", buffer_string(text));
}

static json_t *failure_result(const struct toolbox *toolbox, struct error *error)
{
    SCOPED_BUFFER(text);

    append_sentence(&text, error->message);
    if (error->hint) {
        SCOPED_BUFFER(hint);

        append_sentence(&hint, error->hint);

        json_auto_t *advice = prefixed_text(toolbox, buffer_string(&hint));

        buffer_printf(&text, "\nTry: %s", json_string_value(advice));
    }
    error_free(error);

    json_t *result = text_result(&text);

    set_member(result, "isError", json_true());
    return result;
}

json_t *catalogue_run(const struct tool *tool, struct call *call, json_t *given,
                      const struct revision *revision)
{
    json_auto_t *arguments = call->arguments = json_object();
    json_auto_t *found = json_pack("{s[]}", "notes");

    call->answer = found;

    struct error *error = check_arguments(tool, given, arguments);

    if (!error)
        error = tool->run(call);
    if (error)
        return failure_result(call->toolbox, error);

    json_auto_t *answer = answer_fitted(tool, call);
    SCOPED_BUFFER(text);

    if (has_text_at(arguments, "response_format", "json"))
        append_compact_json(&text, answer);
    else
        answer_append_markdown(&text, tool, answer);

    json_t *result = text_result(&text);

    if (revision->has_structure)
        json_object_set(result, "structuredContent", answer);
    return result;
}
