/* The request line and headers of HTTP/1.1, read strictly.
 *
 * libevent's own server is not used because it holds a whole body in memory before anything can
 * refuse it, and answers failures in HTML. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <stdint.h>

struct http_header {
    const char *name;
    const char *value;
};

struct http_head {
    char *text; /* which the rest point into */
    const char *method;
    const char *path; /* still percent-encoded, like `query` */
    const char *query;
    bool is_version_1_0;
    VECTOR(struct http_header) headers;
    uint64_t body_size;
    bool is_chunked;
};

/* How many bytes the head takes with its blank line, or 0 while there is more to come. Those
 * before `from` have been searched already. */
size_t http_head_size(const char *data, size_t size, size_t from);
struct error *http_head_parse(struct http_head *head, const char *data, size_t size) MUST_CHECK;
void http_head_deinit(struct http_head *head);

/* NULL when there is none. */
const char *http_header(const struct http_head *head, const char *name);
/* Whether a header is a list that has `word`, with a weight above 0 if it has one. */
bool http_header_lists(const struct http_head *head, const char *name, const char *word);

/* For the caller to free. NULL if it holds a zero byte. */
char *http_decode(const char *text, size_t length, bool is_query);
