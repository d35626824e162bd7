#include "api/table.h"
#include "mcp/tool.h"

#include <ctype.h>
#include <errno.h>
#include <poll.h>

const struct parameter page_parameters[] = {LIMIT_PARAMETER(20), OFFSET_PARAMETER, {0}};

static struct error *send_to_backend(struct call *call, const char *name,
                                     struct backend_request request, struct buffer *body)
{
    json_auto_t *arguments = request.arguments ? request.arguments : json_object();
    struct backend *backend = call->toolbox->backend;

    request.arguments = arguments;
    request.operation = operation_named(name);
    if (!request.operation)
        return error_new("there is no operation called %s", name);
    return backend->call(backend, &request, body);
}

static size_t quoted_length(const char *text)
{
    size_t length = 1;

    while (text[length] && text[length] != '"')
        length += text[length] == '\\' && text[length + 1] ? 2 : 1;
    return length + (text[length] != '\0');
}

/* A trace may print integers beyond jansson's. As strings they stay exact. */
static json_t *load_quoting_huge_integers(const char *text, json_error_t *problem)
{
    SCOPED_BUFFER(quoted);

    for (size_t length; *text; text += length) {
        bool is_number = isdigit((unsigned char)*text) || *text == '-';

        length = *text == '"' ? quoted_length(text)
                 : is_number  ? strspn(text, "0123456789.eE+-")
                              : 1;
        errno = 0;

        bool is_huge = is_number && strtoll(text, NULL, 10) && errno == ERANGE;

        buffer_printf(&quoted, is_huge ? "\"%.*s\"" : "%.*s", (int)length, text);
    }
    return json_loads(buffer_string(&quoted), 0, problem);
}

static struct error *ask_for_json(struct call *call, const char *name,
                                  struct backend_request request, json_t **reply)
{
    SCOPED_BUFFER(body);
    json_error_t problem;

    TRY(send_to_backend(call, name, request, &body));
    *reply = json_loads(buffer_string(&body), 0, &problem);
    if (!*reply && json_error_code(&problem) == json_error_numeric_overflow)
        *reply = load_quoting_huge_integers(buffer_string(&body), &problem);
    return *reply ? NULL : error_new("the reply to %s is not JSON: %s", name, problem.text);
}

struct error *call_with_file(struct call *call, const char *name, json_t *arguments,
                             const char *path, json_t **reply)
{
    return ask_for_json(call, name,
                        (struct backend_request){NULL, arguments, path, call->cancel_fd}, reply);
}

struct error *call_operation(struct call *call, const char *name, json_t *arguments, json_t **reply)
{
    return call_with_file(call, name, arguments, NULL, reply);
}

struct error *call_operation_to_end(struct call *call, const char *name, json_t *arguments,
                                    json_t **reply)
{
    return ask_for_json(call, name, (struct backend_request){NULL, arguments, NULL, -1}, reply);
}

struct error *call_for_bytes(struct call *call, const char *name, json_t *arguments,
                             struct buffer *body)
{
    return send_to_backend(call, name,
                           (struct backend_request){NULL, arguments, NULL, call->cancel_fd}, body);
}

bool call_sleep(const struct call *call, int milliseconds)
{
    struct pollfd watched[] = {{call->cancel_fd, POLLIN, 0}, {call->hurry_fd, POLLIN, 0}};

    return poll(watched, COUNT_OF(watched), milliseconds) <= 0;
}

void call_note(struct call *call, const char *format, ...)
{
    SCOPED_BUFFER(note);
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&note, format, arguments);
    va_end(arguments);
    json_array_append_new(json_object_get(call->answer, "notes"), text_value(buffer_string(&note)));
}

const char *call_host_command(const struct call *call)
{
    return call->toolbox->backend->url ? "'hotline serve'" : "'hotline mcp'";
}

/* Figures out of range are brought into it, as PerfLens does. */
json_int_t call_limit(const struct call *call)
{
    return (json_int_t)fmin(fmax(number_at(call->arguments, "limit"), 1), PAGE_LIMIT);
}

json_int_t call_offset(const struct call *call)
{
    return (json_int_t)fmin(fmax(number_at(call->arguments, "offset"), 0), INT32_MAX);
}

json_t *call_page(struct call *call, const char *field, json_int_t total)
{
    call->paged_field = field;
    set_member(call->answer, "page",
               json_pack("{sI sI}", "total", total, "offset", call_offset(call)));
    return add_member(call->answer, field, json_array());
}

json_t *call_page_of(struct call *call, const char *field, const json_t *all)
{
    json_t *rows = call_page(call, field, (json_int_t)json_array_size(all));
    size_t end = (size_t)(call_offset(call) + call_limit(call));

    for (size_t i = (size_t)call_offset(call); i < end && i < json_array_size(all); i++)
        json_array_append(rows, json_array_get(all, i));
    return rows;
}

struct error *call_device(struct call *call, const char **device)
{
    json_auto_t *devices = NULL;

    if (!*text_at(call->arguments, "device"))
        TRY(call_operation(call, "list_devices", NULL, &devices));
    set_member(call->answer, "device", json_string("local"));
    copy_member_as(call->answer, "device", devices, "default");
    copy_members(call->answer, call->arguments, "device");
    *device = text_at(call->answer, "device");
    return NULL;
}
