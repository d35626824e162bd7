/* What goes back to a client. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <jansson.h>

struct response {
    int status;
    struct buffer headers; /* whole lines */
    struct buffer body;
};

void response_deinit(struct response *response);
void response_add_header(struct response *response, const char *name, const char *format, ...)
    PRINTF_LIKE(3, 4);

void response_set_json(struct response *response, int status, const json_t *value);
/* In PerfLens's form. Takes `error`. */
void response_set_failure(struct response *response, int status, const char *code,
                          struct error *error);
/* Has a browser save the body, and run nothing in it. */
void response_make_download(struct response *response, const char *file_name);
/* With gzip, if the body is large enough to gain by it. */
void response_compress(struct response *response);

/* The status line and every header but those that frame the body, with no blank line. */
void response_append_head(const struct response *response, struct buffer *out);
