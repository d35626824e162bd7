#include "server/http_body.h"

#include "server/http_limits.h"

enum {
    CHUNK_LINE_LIMIT = 1024,
    CHUNK_DIGIT_LIMIT = 15
};

struct body_decoder body_decoder_for(const struct http_head *head)
{
    if (head->is_chunked)
        return (struct body_decoder){BODY_AT_CHUNK_SIZE, .is_chunked = true};
    return (struct body_decoder){head->body_size ? BODY_IN_DATA : BODY_AT_END,
                                 .left = head->body_size, .announced = head->body_size};
}

static bool take_framing(struct body_decoder *decoder, const char *line, size_t size)
{
    if (size < 2 || line[size - 2] != '\r')
        return false;
    if (decoder->stage == BODY_AFTER_CHUNK) {
        decoder->stage = BODY_AT_CHUNK_SIZE;
        return size == 2;
    }
    if (decoder->stage == BODY_IN_TRAILER) {
        decoder->stage = size == 2 ? BODY_AT_END : BODY_IN_TRAILER;
        return decoder->trailer_count++ < HEADER_COUNT_LIMIT;
    }

    char text[CHUNK_LINE_LIMIT + 1] = {0};
    size_t digits = strspn(memcpy(text, line, size), "0123456789abcdefABCDEF");

    if (digits == 0 || digits > CHUNK_DIGIT_LIMIT || (text[digits] != ';' && digits != size - 2))
        return false;
    decoder->left = strtoull(text, NULL, 16);
    decoder->announced += decoder->left;
    decoder->stage = decoder->left ? BODY_IN_DATA : BODY_IN_TRAILER;
    return true;
}

struct error *body_decoder_next(struct body_decoder *decoder, const char *data, size_t size,
                                struct body_piece *piece)
{
    *piece = (struct body_piece){.is_data = decoder->stage == BODY_IN_DATA};
    if (size == 0)
        return NULL;
    if (piece->is_data) {
        piece->size = size < decoder->left ? size : (size_t)decoder->left;
        decoder->left -= piece->size;
        if (decoder->left == 0)
            decoder->stage = decoder->is_chunked ? BODY_AFTER_CHUNK : BODY_AT_END;
        return NULL;
    }

    const char *end = memchr(data, '\n', size < CHUNK_LINE_LIMIT ? size : CHUNK_LINE_LIMIT);

    piece->size = end ? (size_t)(end + 1 - data) : 0;
    if (end ? !take_framing(decoder, data, piece->size) : size >= CHUNK_LINE_LIMIT)
        return error_usage("the chunks of the body are malformed");
    return NULL;
}
