/* "Exception Handling ABI for the Arm Architecture", section 10.3. */
#include "unwind/exidx.h"

#include "arch/aarch32.h"
#include "base/reader.h"

enum {
    REGISTER_COUNT = 16,
    THUMB_FP = 7,
    A32_FP = 11,
    FINISH = 0xb0,
    FRAME_LIMIT = 1 << 28,
};

/* The virtual stack pointer is `base` + `offset`, and popped registers were at `base` + slot. */
struct virtual_stack {
    uint8_t base;
    int64_t offset;
    uint32_t popped;
    int64_t slots[REGISTER_COUNT];
};

static bool pop(struct virtual_stack *stack, uint32_t registers)
{
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        if (bit_of(registers, number)) {
            stack->slots[number] = stack->offset;
            stack->offset += 4;
        }
    }
    stack->popped |= registers;
    return registers && !bit_of(registers, ARM_SP);
}

/* The bytes that an instruction pops into floating-point or vector registers; 0 for any other. */
static unsigned coprocessor_bytes(uint8_t byte, struct reader *code)
{
    if (byte == 0xb3)
        return 8 * (reader_u8(code) % 16U + 1) + 4;
    if (byte == 0xc6 || byte == 0xc8 || byte == 0xc9)
        return 8 * (reader_u8(code) % 16U + 1);
    if (byte == 0xc7)
        return 4 * (unsigned)__builtin_popcount(reader_u8(code));
    if (byte >> 3 == 0xb8 >> 3)
        return 8 * (byte % 8U + 1) + 4;
    return byte >> 3 == 0xc0 >> 3 || byte >> 3 == 0xd0 >> 3 ? 8 * (byte % 8U + 1) : 0;
}

static bool execute(struct virtual_stack *stack, uint8_t byte, struct reader *code)
{
    if (byte < 0x80) {
        stack->offset += (int64_t)((byte & 0x3f) + 1) * (byte & 0x40 ? -4 : 4);
        return true;
    }
    if (byte >> 4 == 8)
        return pop(stack, (byte & 15U) << 12 | (uint32_t)reader_u8(code) << 4);
    if (byte >> 4 == 9) {
        stack->base = byte & 15;
        stack->offset = 0;
        return !stack->popped && stack->base != ARM_SP && stack->base != ARM_PC;
    }
    if (byte >> 4 == 10)
        return pop(stack, ((2U << (byte & 7)) - 1) << 4 | bit_of(byte, 3) << ARM_LR);
    if (byte == 0xb1) {
        uint8_t registers = reader_u8(code);

        return registers < 16 && pop(stack, registers);
    }
    if (byte == 0xb2) {
        uint64_t words = reader_uleb(code);

        stack->offset += 0x204 + (int64_t)(words % FRAME_LIMIT) * 4;
        return words < FRAME_LIMIT;
    }

    unsigned size = coprocessor_bytes(byte, code);

    stack->offset += size;
    return size != 0;
}

static int32_t slot_of(const struct virtual_stack *stack, unsigned number)
{
    return bit_of(stack->popped, number) ? (int32_t)(stack->slots[number] - stack->offset)
                                         : FRAME_SHAPE_NOT_SAVED;
}

bool exidx_frame_shape(const struct exception_code *code, struct frame_shape *shape)
{
    struct reader reader = reader_of(code->bytes, code->size, false);
    struct virtual_stack stack = {.base = ARM_SP};

    for (uint8_t byte; reader_left(&reader) && (byte = reader_u8(&reader)) != FINISH;)
        if (!execute(&stack, byte, &reader) || stack.offset > FRAME_LIMIT)
            return false;
    *shape = (struct frame_shape){
        .base_register = stack.base,
        .offset = (int32_t)stack.offset,
        .return_address_slot = slot_of(&stack, bit_of(stack.popped, ARM_PC) ? ARM_PC : ARM_LR),
        .fp_slot = slot_of(&stack, A32_FP),
        .spare_slot = slot_of(&stack, THUMB_FP),
    };
    return !reader.failed;
}
