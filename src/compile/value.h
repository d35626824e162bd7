/* Where a value is while a program runs. */
#pragma once

#include "ebpf/ir.h"
#include "lang/type.h"

enum value_kind {
    VALUE_NONE,
    VALUE_WORD,    /* in `word`, widened to 64 bits by its sign */
    VALUE_TEXT,    /* a string literal, not yet anywhere */
    VALUE_STACK,   /* at `offset` from the frame pointer of the function being built */
    VALUE_SCRATCH, /* at `offset` in this run's scratch, which loops can reach too */
    VALUE_MAPPED,  /* at `offset` from `word`, a pointer into a map */
    VALUE_CONTEXT, /* at `offset` in the program's context */
    VALUE_REMOTE,  /* at `offset` from the address in `word`, which may be bad */
};

struct value {
    enum value_kind kind;
    const struct type *type;
    ir_value word;
    int32_t offset;
    const char *text;
    enum address_space space;
    bool is_trusted; /* `word` is a kernel pointer that the verifier follows */
};

/* Whether values of this type are held in a register. */
static inline bool is_word(const struct type *type)
{
    switch (type->kind) {
    case TYPE_BOOL:
    case TYPE_INTEGER:
    case TYPE_POINTER:
    case TYPE_KSYM:
    case TYPE_USERNAME:
    case TYPE_KSTACK:
    case TYPE_USTACK:
        return true;
    default:
        return false;
    }
}

/* What `~` flips: an unsigned integer keeps its width. */
static inline uint64_t all_bits(const struct type *type)
{
    return type->is_signed ? UINT64_MAX : UINT64_MAX >> (64 - type->size * 8);
}

static inline struct value word_value(const struct type *type, ir_value word)
{
    return (struct value){.kind = VALUE_WORD, .type = type, .word = word};
}

/* A part of a value that is in memory. */
static inline struct value part_of(struct value whole, uint32_t offset, const struct type *type)
{
    whole.offset += (int32_t)offset;
    whole.type = type;
    return whole;
}
