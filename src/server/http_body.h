/* Finds a request's body, of a known length or in chunks, in bytes as they arrive. */
#pragma once

#include "server/http_head.h"

enum body_stage {
    BODY_AT_END,
    BODY_IN_DATA,
    BODY_AT_CHUNK_SIZE,
    BODY_AFTER_CHUNK,
    BODY_IN_TRAILER,
};

struct body_decoder {
    enum body_stage stage;
    bool is_chunked;
    uint64_t left;      /* of the body, or of the chunk */
    uint64_t announced; /* the size of the body, as far as it is known */
    unsigned trailer_count;
};

struct body_piece {
    size_t size;  /* 0 when more must arrive first */
    bool is_data; /* rather than framing */
};

struct body_decoder body_decoder_for(const struct http_head *head);
/* Says what the first bytes of `data` are. The caller then drops them. */
struct error *body_decoder_next(struct body_decoder *decoder, const char *data, size_t size,
                                struct body_piece *piece) MUST_CHECK;
