/* One function's instructions, while their jumps and references are still symbolic. */
#pragma once

#include "base/error.h"
#include "ebpf/function.h"

#include <linux/bpf.h>

enum reference_kind {
    REFERS_TO_NOTHING,
    REFERS_TO_LABEL,
    REFERS_TO_FUNCTION,
    REFERS_TO_LIBRARY,
};

struct machine_instruction {
    struct bpf_insn encoded;
    enum reference_kind reference;
    uint32_t target;
    uint32_t origin;
};

struct machine_function {
    VECTOR(struct machine_instruction) instructions;
    VECTOR(uint32_t) labels; /* the instruction at each */
    uint32_t origin;         /* for what is emitted next */
    uint32_t frame_size;
};

static inline void machine_emit(struct machine_function *out, uint8_t code, uint8_t destination,
                                uint8_t source, int32_t offset, int32_t immediate)
{
    struct bpf_insn encoded = {code, destination, source, (int16_t)offset, immediate};

    VECTOR_PUSH(&out->instructions, (struct machine_instruction){encoded, .origin = out->origin});
}

static inline void machine_move(struct machine_function *out, int to, int from)
{
    if (to != from)
        machine_emit(out, BPF_ALU64 | BPF_MOV | BPF_X, to, from, 0, 0);
}

/* Says what the last instruction refers to. */
static inline void machine_refer(struct machine_function *out, enum reference_kind reference,
                                 uint32_t target)
{
    VECTOR_LAST(&out->instructions).reference = reference;
    VECTOR_LAST(&out->instructions).target = target;
}

static inline bool fits_immediate(uint64_t number)
{
    return (int64_t)number == (int32_t)number;
}

/* Chooses instructions and registers for an optimised function. */
void machine_select(struct ir_function *function, struct machine_function *out);
/* Turns labels into offsets, with relays for the jumps that 16 bits cannot span. */
struct error *machine_resolve_jumps(struct machine_function *function) MUST_CHECK;
