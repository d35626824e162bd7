/* A binary range coder with adaptive odds. Each function both encodes and decodes: it takes the
 * value to write, which a decoder ignores, and returns the value that passed. So a model is written
 * once for both ends. docs/stream.md gives the arithmetic. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

enum {
    CERTAINTY = 1 << 16
};

struct range_coder {
    uint32_t range;
    bool is_decoding;

    struct buffer output;
    uint64_t low;

    const uint8_t *input;
    size_t input_size;
    size_t position; /* zeros follow the input */
    uint32_t code;
};

/* These keep the output's memory. */
void coder_begin_encoding(struct range_coder *coder);
void coder_end_encoding(struct range_coder *coder);
void coder_begin_decoding(struct range_coder *coder, const uint8_t *input, size_t size);
/* How many bytes of the input are unread. It is 0 after all that was encoded, and below 0 past it.
 */
int64_t coder_unread(const struct range_coder *coder);

/* `chance` is that of true, from 1 to CERTAINTY - 1. */
bool code_bit(struct range_coder *coder, uint32_t chance, bool bit);

/* All zeros is even odds. */
struct odds {
    int16_t lean;
    uint8_t seen;
};

bool code_flag(struct range_coder *coder, struct odds *odds, bool flag);

/* It learns how large the numbers are. All zeros knows nothing. */
struct number_model {
    struct odds is_zero;
    struct odds widths[64];
    struct odds leading_bits[64][4];
};

uint64_t code_number(struct range_coder *coder, struct number_model *model, uint64_t number);
