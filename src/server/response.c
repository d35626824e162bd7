#include "server/response.h"

#include "api/table.h"
#include "format/gzip.h"
#include "server/json_text.h"

#include <string.h>

enum {
    SMALLEST_COMPRESSED_SIZE = 8 * KIB
};

static const char COMMON_HEADERS[] =
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'none'\r\n"
    "X-Content-Type-Options: nosniff\r\n"
    "X-Frame-Options: DENY\r\n"
    "Cross-Origin-Resource-Policy: same-origin\r\n"
    "Referrer-Policy: same-origin\r\n";

static const char *reason_for(int status)
{
    static const struct {
        int status;
        const char *reason;
    } reasons[] = {
        {200, "OK"},
        {304, "Not Modified"},
        {400, "Bad Request"},
        {401, "Unauthorized"},
        {403, "Forbidden"},
        {404, "Not Found"},
        {405, "Method Not Allowed"},
        {408, "Request Timeout"},
        {409, "Conflict"},
        {413, "Content Too Large"},
        {431, "Request Header Fields Too Large"},
        {502, "Bad Gateway"},
        {503, "Service Unavailable"},
    };

    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (reasons[i].status == status)
            return reasons[i].reason;
    return "Internal Server Error";
}

void response_deinit(struct response *response)
{
    buffer_deinit(&response->headers);
    buffer_deinit(&response->body);
}

void response_add_header(struct response *response, const char *name, const char *format, ...)
{
    va_list arguments;

    buffer_printf(&response->headers, "%s: ", name);
    va_start(arguments, format);
    buffer_vprintf(&response->headers, format, arguments);
    va_end(arguments);
    buffer_append_string(&response->headers, "\r\n");
}

void response_set_json(struct response *response, int status, const json_t *value)
{
    response->status = status;
    response_add_header(response, "Content-Type", "application/json");
    response_add_header(response, "Cache-Control", "no-store");
    json_text_append(&response->body, value);
}

void response_set_failure(struct response *response, int status, const char *code,
                          struct error *error)
{
    json_auto_t *value = failure_value(code, error);

    error_free(error);
    response_set_json(response, status, value);
}

void response_make_download(struct response *response, const char *file_name)
{
    SCOPED_FREE char *name = xstrdup(file_name);

    for (char *letter = name; *letter; letter++)
        if (*letter < ' ' || *letter > '~' || strchr("\"\\/%;", *letter))
            *letter = '_';
    response_add_header(response, "Content-Disposition", "attachment; filename=\"%s\"", name);
}

void response_compress(struct response *response)
{
    SCOPED_BUFFER(packed);

    if (response->body.size <= SMALLEST_COMPRESSED_SIZE ||
        gzip_is_packed(response->body.data, response->body.size) ||
        !gzip_pack(response->body.data, response->body.size, &packed))
        return;

    struct buffer plain = response->body;

    response->body = packed;
    packed = plain;
    response_add_header(response, "Content-Encoding", "gzip");
}

void response_append_head(const struct response *response, struct buffer *out)
{
    buffer_printf(out, "HTTP/1.1 %d %s\r\n%s", response->status, reason_for(response->status),
                  COMMON_HEADERS);
    buffer_append(out, response->headers.data, response->headers.size);
}
