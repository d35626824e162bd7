/* Reads the fields of a protocol buffer's message. */
#pragma once

#include "base/reader.h"

struct wire_field {
    uint64_t number;
    bool has_bytes;
    uint64_t value;
    struct reader bytes; /* empty unless `has_bytes` */
};

/* False at the end, and when the message is malformed, which also fails it. */
static inline bool wire_next(struct reader *message, struct wire_field *field)
{
    enum {
        VARINT = 0,
        FIXED_64 = 1,
        BYTES = 2,
        FIXED_32 = 5,
    };

    if (reader_left(message) == 0)
        return false;

    uint64_t key = reader_uleb(message);

    *field = (struct wire_field){key >> 3, (key & 7) == BYTES, 0, reader_of(NULL, 0, false)};
    if (field->has_bytes)
        field->bytes = reader_slice(message, reader_uleb(message));
    else if ((key & 7) == VARINT)
        field->value = reader_uleb(message);
    else if ((key & 7) == FIXED_64 || (key & 7) == FIXED_32)
        field->value = reader_uint(message, (key & 7) == FIXED_64 ? 8 : 4);
    else
        reader_fail(message);
    if (field->number == 0)
        reader_fail(message);
    return !message->failed;
}

enum {
    WIRE_NUMBER_LIMIT = 12
};

/* The last value of each of a message's plain numbers, by field. */
struct wire_numbers {
    uint64_t of[WIRE_NUMBER_LIMIT];
};

static inline struct wire_numbers wire_read_numbers(struct reader message)
{
    struct wire_numbers numbers = {0};

    for (struct wire_field field; wire_next(&message, &field);)
        if (field.number < WIRE_NUMBER_LIMIT)
            numbers.of[field.number] = field.value;
    return numbers;
}
