#include "api/table.h"

#include "api/arguments.h"
#include "format/json_values.h"

#include <errno.h>
#include <string.h>

static const struct operation *const *const lists[] = {
    hub_operations, view_operations, store_operations, trace_operations, host_operations,
};

const struct parameter subject_parameters[] = {
    {"device", PARAMETER_STRING,
     "A device's id, for its current or latest capture. By default, the agent that connected last.",
     .is_in_query = true},
    {"recording", PARAMETER_STRING, "A session's id, in place of a device", .is_in_query = true},
    {0},
};

struct subject request_subject(const struct request *request)
{
    return (struct subject){request_word(request, "device"), request_word(request, "recording")};
}

const struct operation *operation_at(size_t index)
{
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const struct operation *const *entry = lists[i]; *entry; entry++)
            if (index-- == 0)
                return *entry;
    return NULL;
}

const struct operation *operation_named(const char *name)
{
    const struct operation *operation;

    for (size_t i = 0; (operation = operation_at(i)); i++)
        if (strcmp(operation->name, name) == 0)
            break;
    return operation;
}

static bool path_matches(const char *pattern, const char *path, struct route *match)
{
    size_t fixed = strcspn(pattern, "{");

    if (!pattern[fixed])
        return strcmp(pattern, path) == 0;
    if (strncmp(pattern, path, fixed) != 0)
        return false;
    match->value = path + fixed;
    match->value_length = strcspn(match->value, "/");
    return match->value_length > 0 &&
           strcmp(strchr(pattern, '}') + 1, match->value + match->value_length) == 0;
}

void route_find(struct route *route, const char *method, const char *path)
{
    const struct operation *operation;

    *route = (struct route){0};
    for (size_t i = 0; (operation = operation_at(i)); i++) {
        struct route match = {0};

        if (!path_matches(operation->path, path, &match))
            continue;
        buffer_printf(&route->methods, "%s%s", route->methods.size ? ", " : "", operation->method);
        /* A path that is spelt out wins over one with a parameter. */
        if (strcmp(operation->method, method) == 0 && (!route->operation || !match.value))
            *route = (struct route){operation, route->methods, match.value, match.value_length};
    }
}

void route_deinit(struct route *route)
{
    buffer_deinit(&route->methods);
}

struct error *operation_call(const struct operation *operation, const struct api *api,
                             json_t *given, const char *upload_path, struct reply *reply)
{
    json_auto_t *arguments = json_object();

    if (!operation->run)
        return error_usage("%s exists only over HTTP", operation->name);
    if (operation->body == BODY_FILE && !upload_path)
        return error_usage("%s needs a file", operation->name);
    TRY(arguments_check(operation, given, arguments));
    return operation->run(&(struct request){api, arguments, upload_path}, reply);
}

void reply_deinit(struct reply *reply)
{
    json_decref(reply->json);
    buffer_deinit(&reply->body);
    free(reply->file_name);
    *reply = (struct reply){0};
}

static struct failure_kind kind_of_number(int number)
{
    switch (number) {
    case EINVAL:
        return (struct failure_kind){400, "validation"};
    case EACCES:
    case EPERM:
        return (struct failure_kind){403, "forbidden"};
    case ENOENT:
        return (struct failure_kind){404, "not_found"};
    case EBUSY:
        return (struct failure_kind){409, "conflict"};
    case EFBIG:
        return (struct failure_kind){413, "too_large"};
    case ECOMM:
        return (struct failure_kind){502, "agent_transport"};
    case ENOMEDIUM:
        return (struct failure_kind){409, "no_store"};
    case EREMOTEIO:
        return (struct failure_kind){502, "store_failed"};
    case EUSERS:
        return (struct failure_kind){503, "busy"};
    default:
        return (struct failure_kind){500, "internal"};
    }
}

struct failure_kind failure_kind_of(const struct error *error, const struct reply *reply)
{
    struct failure_kind kind = kind_of_number(error->number);

    if (error->is_usage && kind.status == 500)
        kind = kind_of_number(EINVAL);
    if (reply->error_code)
        kind.code = reply->error_code;
    return kind;
}

json_t *failure_value(const char *code, const struct error *error)
{
    json_t *value = json_object();
    json_t *detail = add_member(value, "error", json_object());

    set_member(detail, "code", json_string(code));
    set_member(detail, "message", text_value(error->message));
    if (error->hint)
        set_member(detail, "hint", text_value(error->hint));
    return value;
}
