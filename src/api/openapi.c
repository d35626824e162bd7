#include "api/openapi.h"

#include "api/arguments.h"
#include "api/table.h"
#include "format/json_values.h"

#include <ctype.h>
#include <string.h>

/* Each file's name and then its text, both terminated. An empty name ends them. */
extern const char api_schemas[];

static struct error *load_schemas(json_t *schemas)
{
    for (const char *name = api_schemas; *name;) {
        const char *text = name + strlen(name) + 1;
        json_error_t problem;
        json_auto_t *file = json_loads(text, JSON_REJECT_DUPLICATES, &problem);

        if (!file)
            return error_new("api/schemas/%s.json:%d: %s", name, problem.line, problem.text);
        json_object_update(schemas, file);
        name = text + strlen(text) + 1;
    }
    return NULL;
}

static json_t *bound_value(const struct parameter *parameter, double bound)
{
    return parameter->type == PARAMETER_INTEGER && bound < 0x1p63 ? json_integer((json_int_t)bound)
                                                                  : json_real(bound);
}

json_t *parameter_schema(const struct parameter *parameter)
{
    static const char *const type_names[] = {
        [PARAMETER_STRING] = "string", [PARAMETER_INTEGER] = "integer",
        [PARAMETER_NUMBER] = "number", [PARAMETER_BOOLEAN] = "boolean",
        [PARAMETER_STRINGS] = "array", [PARAMETER_OBJECT] = "object",
    };
    json_t *schema = json_pack("{ss ss* so*}", "type", type_names[parameter->type], "description",
                               parameter->help, "default", parameter_default(parameter));

    if (parameter->type == PARAMETER_STRINGS)
        set_member(schema, "items", json_pack("{ss}", "type", "string"));
    if (parameter->type == PARAMETER_OBJECT)
        set_member(schema, "additionalProperties", json_true());
    if (parameter->maximum != 0) {
        set_member(schema, "minimum", bound_value(parameter, parameter->minimum));
        set_member(schema, "maximum", bound_value(parameter, parameter->maximum));
    }
    if (parameter->choices) {
        json_t *choices = add_member(schema, "enum", json_array());

        for (const char *const *choice = parameter->choices; *choice; choice++)
            json_array_append_new(choices, json_string(*choice));
    }
    return schema;
}

/* Takes `schema`. */
static json_t *content_value(const char *type, json_t *schema)
{
    return json_pack("{s{so}}", type, "schema", schema);
}

static json_t *json_content(const char *schema_name)
{
    return content_value("application/json",
                         json_pack("{ss+}", "$ref", "#/components/schemas/", schema_name));
}

static json_t *bytes_schema(void)
{
    return json_pack("{ss ss}", "type", "string", "format", "binary");
}

static json_t *success_content(const struct operation *operation)
{
    if (operation->reply_schema)
        return json_content(operation->reply_schema);
    if (operation == &operation_event_stream)
        return content_value("text/event-stream", json_pack("{ss}", "type", "string"));
    return content_value("*/*", bytes_schema());
}

static json_t *upload_content(void)
{
    json_t *content = content_value("application/octet-stream", bytes_schema());
    json_t *form = json_pack("{ss s{so}}", "type", "object", "properties", "file", bytes_schema());

    json_object_update_new(content, content_value("multipart/form-data", form));
    return content;
}

static json_t *members_content(const struct operation *operation)
{
    json_t *schema = json_pack("{ss}", "type", "object");
    json_t *properties = add_member(schema, "properties", json_object());
    json_t *required = add_member(schema, "required", json_array());
    const struct parameter *parameter;

    for (size_t i = 0; (parameter = parameter_at(operation, i)); i++) {
        if (parameter_place(operation, parameter) != PLACE_BODY)
            continue;
        set_member(properties, parameter->name, parameter_schema(parameter));
        if (parameter->is_required)
            json_array_append_new(required, json_string(parameter->name));
    }
    if (operation->body == BODY_OPEN_JSON)
        set_member(schema, "additionalProperties", json_true());
    return content_value("application/json", schema);
}

static json_t *parameters_value(const struct operation *operation)
{
    json_t *list = json_array();
    const struct parameter *parameter;

    for (size_t i = 0; (parameter = parameter_at(operation, i)); i++) {
        enum parameter_place place = parameter_place(operation, parameter);

        if (place != PLACE_BODY)
            json_array_append_new(list,
                                  json_pack("{ss ss sb so}", "name", parameter->name, "in",
                                            place == PLACE_PATH ? "path" : "query", "required",
                                            parameter->is_required || place == PLACE_PATH, "schema",
                                            parameter_schema(parameter)));
    }
    return list;
}

static json_t *operation_value(const struct operation *operation)
{
    json_t *value = json_pack("{ss ss so}", "operationId", operation->name, "summary",
                              operation->summary, "parameters", parameters_value(operation));
    json_t *responses = json_pack("{s{ss so}}", "200", "description", "Done", "content",
                                  success_content(operation));

    if (operation->body != BODY_NONE)
        set_member(value, "requestBody",
                   json_pack("{sb so}", "required", true, "content",
                             operation->body == BODY_FILE ? upload_content()
                                                          : members_content(operation)));
    set_member(responses, "default", json_pack("{ss}", "$ref", "#/components/responses/Failure"));
    set_member(value, "responses", responses);
    return value;
}

static json_t *paths_value(void)
{
    json_t *paths = json_object();
    const struct operation *operation;

    for (size_t i = 0; (operation = operation_at(i)); i++) {
        SCOPED_FREE char *method = xstrdup(operation->method);
        json_t *path = json_object_get(paths, operation->path);

        for (char *letter = method; *letter; letter++)
            *letter = (char)tolower(*letter);
        set_member(path ? path : add_member(paths, operation->path, json_object()), method,
                   operation_value(operation));
    }
    return paths;
}

static json_t *components_value(json_t *schemas)
{
    json_t *failure = json_pack("{ss so}", "description", "Any failure", "content",
                                json_content("ErrorResponse"));

    return json_pack("{sO s{so} s{s{ss ss}}}", "schemas", schemas, "responses", "Failure", failure,
                     "securitySchemes", "loginToken", "type", "http", "scheme", "bearer");
}

struct error *openapi_document(json_t **document)
{
    json_auto_t *schemas = json_object();

    TRY(load_schemas(schemas));
    *document = json_pack("{ss s{ss ss} s[{}{s[]}] so so}", "openapi", "3.1.0", "info", "title",
                          "hotline", "version", HOTLINE_VERSION, "security", "loginToken", "paths",
                          paths_value(), "components", components_value(schemas));
    return NULL;
}
