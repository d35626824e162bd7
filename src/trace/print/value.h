/* One value of any type, as text or JSON. */
#pragma once

#include "trace/print/host_names.h"
#include "trace/stacks.h"

/* What it takes to spell values out. */
struct speller {
    const struct plan *plan;
    struct stacks *stacks;
    struct host_names names;
    struct buffer scratch; /* for one string at a time */
};

void speller_deinit(struct speller *speller);

struct value {
    const struct type *type;
    const uint8_t *bytes; /* not aligned */
};

struct style {
    bool is_json;
    bool escapes_controls;
    uint64_t divisor; /* of integers; 0 means none */
};

static inline struct value value_member(struct value value, const struct field *field)
{
    return (struct value){field->type, value.bytes + field->offset};
}

/* An integer, bool or pointer, widened by its sign, or what an aggregation amounts to. */
uint64_t value_number(struct value value);
uint64_t divide(uint64_t number, uint64_t divisor, bool is_signed);

void append_value(struct speller *speller, struct buffer *out, struct value value,
                  struct style style);
/* Without a tuple's brackets. In JSON it is a string. */
void append_key(struct speller *speller, struct buffer *out, struct value key, struct style style);
/* `variant` is 'x' to escape every byte, 'h' for bare hexadecimal, or 0. */
void append_buffer(struct buffer *out, struct value value, char variant);
