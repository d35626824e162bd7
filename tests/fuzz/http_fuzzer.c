/* A libFuzzer target for what an HTTP client can send: a head, and then a body of JSON. */
#include "server/guard.h"
#include "server/http_body.h"
#include "server/json_text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_body(const struct http_head *head, const char *data, size_t size)
{
    struct body_decoder decoder = body_decoder_for(head);
    struct body_piece piece;
    json_auto_t *value = NULL;
    SCOPED_BUFFER(body);
    SCOPED_BUFFER(written);

    for (size_t at = 0; decoder.stage != BODY_AT_END; at += piece.size) {
        if (failed(body_decoder_next(&decoder, data + at, size - at, &piece)) || piece.size == 0)
            return;
        if (piece.is_data)
            buffer_append(&body, data + at, piece.size);
    }
    if (failed(json_text_parse_object(&body, &value)))
        return;
    json_text_append(&written, value);

    json_auto_t *again = json_loads(buffer_string(&written), 0, NULL);

    if (!json_equal(value, again))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(http_head_deinit) struct http_head head = {0};
    struct guard guard = {.checks_host = true, .public_host = "a"};
    const char *text = (const char *)data;
    size_t head_size = http_head_size(text, size, 0);

    if (head_size == 0 || failed(http_head_parse(&head, text, head_size)))
        return 0;
    error_free(guard_check_host(&guard, &head));
    error_free(guard_check_origin(&guard, &head));
    http_header_lists(&head, "Accept-Encoding", "gzip");
    free(http_decode(head.query, strlen(head.query), true));
    read_body(&head, text + head_size, size - head_size);
    return 0;
}
