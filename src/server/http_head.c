#include "server/http_head.h"

#include "server/http_limits.h"

#include <event2/http.h>
#include <strings.h>

static const char TOKEN_CHARACTERS[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                       "0123456789!#$%&'*+-.^_`|~";

size_t http_head_size(const char *data, size_t size, size_t from)
{
    for (size_t i = from < 2 ? 2 : from; i < size; i++)
        if (data[i] == '\n' &&
            (data[i - 1] == '\n' || (data[i - 1] == '\r' && data[i - 2] == '\n')))
            return i + 1;
    return 0;
}

static bool is_token(const char *text)
{
    return *text && !text[strspn(text, TOKEN_CHARACTERS)];
}

static bool has_control_character(const char *data, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        bool ends_line = data[i] == '\n' || (data[i] == '\r' && data[i + 1] == '\n');

        if ((uint8_t)data[i] < ' ' && data[i] != '\t' && !ends_line)
            return true;
    }
    return false;
}

static struct error *parse_request_line(struct http_head *head, char *line)
{
    const char *method = strsep(&line, " ");
    char *target = strsep(&line, " ");

    if (!line || !is_token(method) || target[0] != '/' ||
        (strcmp(line, "HTTP/1.1") != 0 && strcmp(line, "HTTP/1.0") != 0))
        return error_usage("the request does not begin as 'GET /path HTTP/1.1' does");
    head->method = method;
    head->path = strsep(&target, "?");
    head->query = target ? target : "";
    head->is_version_1_0 = strcmp(line, "HTTP/1.0") == 0;
    return NULL;
}

/* Two of any of these could be read one way here and another way by a proxy. */
static bool must_be_single(const char *name)
{
    static const char *const names[] = {"Host", "Origin", "Content-Length", "Transfer-Encoding",
                                        "Authorization"};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(name, names[i]) == 0)
            return true;
    return false;
}

static struct error *parse_header(struct http_head *head, char *line)
{
    const char *name = strsep(&line, ":");

    if (!line || !is_token(name))
        return error_usage("a header is not of the form 'Name: value'");
    if (head->headers.count == HEADER_COUNT_LIMIT)
        return error_usage("a request may have at most %d headers", HEADER_COUNT_LIMIT);
    if (must_be_single(name) && http_header(head, name))
        return error_usage("the %s header is given twice", name);
    line += strspn(line, " \t");
    for (char *end = line + strlen(line); end > line && (end[-1] == ' ' || end[-1] == '\t');)
        *--end = '\0';
    VECTOR_PUSH(&head->headers, (struct http_header){name, line});
    return NULL;
}

static struct error *find_body(struct http_head *head)
{
    const char *length = http_header(head, "Content-Length");
    const char *coding = http_header(head, "Transfer-Encoding");

    if (coding && (length || head->is_version_1_0 || strcasecmp(coding, "chunked") != 0))
        return error_usage("a body takes either Content-Length or Transfer-Encoding: chunked");
    if (length && (!*length || length[strspn(length, "0123456789")]))
        return error_usage("Content-Length is not a number");
    head->is_chunked = coding != NULL;
    head->body_size = length ? strtoull(length, NULL, 10) : 0;
    return NULL;
}

struct error *http_head_parse(struct http_head *head, const char *data, size_t size)
{
    head->text = xcalloc(size + 1, 1);
    memcpy(head->text, data, size);
    if (has_control_character(head->text, size))
        return error_usage("the request holds a control character");

    char *rest = head->text;

    for (char *line; (line = strtok_r(rest, "\r\n", &rest));)
        TRY(head->method ? parse_header(head, line) : parse_request_line(head, line));
    if (!head->method)
        return error_usage("the request is empty");
    if (!head->is_version_1_0 && !http_header(head, "Host"))
        return error_usage("the request has no Host header");
    return find_body(head);
}

void http_head_deinit(struct http_head *head)
{
    free(head->text);
    VECTOR_FREE(&head->headers);
}

const char *http_header(const struct http_head *head, const char *name)
{
    VECTOR_EACH (header, &head->headers)
        if (strcasecmp(header->name, name) == 0)
            return header->value;
    return NULL;
}

bool http_header_lists(const struct http_head *head, const char *name, const char *word)
{
    for (const char *item = http_header(head, name); item; item = strchr(item, ',')) {
        item += strspn(item, ", \t");

        size_t length = strcspn(item, ",; \t");
        const char *weight = item + length + strspn(item + length, "; \t");

        if (length == strlen(word) && strncasecmp(item, word, length) == 0)
            return strncasecmp(weight, "q=", 2) != 0 || strtod(weight + 2, NULL) > 0;
    }
    return false;
}

char *http_decode(const char *text, size_t length, bool is_query)
{
    SCOPED_FREE char *encoded = xasprintf("%.*s", (int)length, text);
    size_t size = 0;
    SCOPED_FREE char *decoded = evhttp_uridecode(encoded, is_query, &size);

    return decoded && strlen(decoded) == size ? TAKE(decoded) : NULL;
}
