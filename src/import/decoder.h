/* The wrappings that a profile may come in. */
#pragma once

#include "base/reader.h"

enum decoding {
    DECODING_GOES_ON,
    DECODING_AT_BOUNDARY, /* the input may end here */
    DECODING_FAILED,
};

struct decoder_room {
    uint8_t *at;
    size_t size;
};

struct decoder {
    const char *name;
    bool (*recognise)(struct reader start);
    void *(*open)(void);
    /* Moves both on, as far as it can. */
    enum decoding (*step)(void *state, struct reader *from, struct decoder_room *to);
    void (*close)(void *state);
};

extern const struct decoder decoder_zstd;

/* NULL for plain data. */
const struct decoder *decoder_recognise(struct reader start);
