/* A32, the original instructions of 32-bit Arm. They read the pc as their address plus 8. */
#include "arch/aarch32.h"

enum operation {
    SUBTRACT = 2,
    ADD = 4,
    MOVE = 13
};

static void decode_arithmetic(uint64_t address, uint32_t word, struct instruction *in)
{
    enum operation operation = bits_of(word, 24, 21);
    int to = register_at(word, 12);
    int from = register_at(word, 16);
    bool is_immediate = bit_of(word, 25);
    int64_t amount = rotated_right(word & 0xff, 2 * bits_of(word, 11, 8));

    if (operation >> 2 == 2) /* comparisons */
        return;
    if (to == ARM_PC && from == ARM_PC && operation == ADD && !is_immediate)
        instruction_go(in, FLOW_TABLE, address, 8);
    else if ((operation != ADD && operation != SUBTRACT && operation != MOVE) ||
             (!is_immediate && bits_of(word, 11, 4)))
        in->overwritten = to;
    else if (is_immediate)
        instruction_sum(in, to, operation == MOVE ? NO_REGISTER : from,
                        operation == SUBTRACT ? -amount : amount);
    else if (operation == MOVE)
        instruction_sum(in, to, register_at(word, 0), 0);
    else
        in->sum = (struct register_sum){to, from, register_at(word, 0), operation == SUBTRACT, 0};
}

static void decode_addressing(uint64_t address, uint32_t word, bool is_load, uint32_t distance,
                              struct instruction *in)
{
    int32_t offset = bit_of(word, 23) ? (int32_t)distance : -(int32_t)distance;

    instruction_transfer(in, is_load, register_at(word, 16), offset,
                         indexing_of(bit_of(word, 24), bit_of(word, 21)));
    if (in->transfer.base == ARM_PC)
        in->literal = address + 8 + (uint64_t)offset;
}

/* Multiplications, and transfers of halfwords and of pairs. */
static void decode_extra(uint64_t address, uint32_t word, struct instruction *in)
{
    int data = register_at(word, 12);

    if ((word & 0x00500040) == 0x00400040 && data < ARM_LR) { /* ldrd, strd */
        decode_addressing(address, word, !bit_of(word, 5), bits_of(word, 11, 8) << 4 | (word & 15),
                          in);
        instruction_add_register(in, data);
        instruction_add_register(in, data + 1);
    } else if ((word & 0x0f0000f0) == 0x00000090) {
        in->overwritten = register_at(word, 16);
    } else if (bit_of(word, 20)) {
        in->overwritten = data;
    }
}

static void decode_data(uint64_t address, uint32_t word, struct instruction *in)
{
    int to = register_at(word, 12);
    int64_t half = bits_of(word, 19, 16) << 12 | bits_of(word, 11, 0);

    if ((word & 0x0fffffd0) == 0x012fff10) { /* bx, blx */
        in->flow = bit_of(word, 5) ? FLOW_CALL : FLOW_INDIRECT;
        in->via = register_at(word, 0);
    } else if ((word & 0x02000090) == 0x00000090) {
        decode_extra(address, word, in);
    } else if ((word & 0x0ff00000) == 0x03000000) { /* movw */
        instruction_sum(in, to, NO_REGISTER, half);
    } else if ((word & 0x0ff00000) == 0x03400000) { /* movt, as it follows movw */
        instruction_sum(in, to, to, (int32_t)(half << 16));
    } else {
        decode_arithmetic(address, word, in);
    }
}

static void decode_single(uint64_t address, uint32_t word, struct instruction *in)
{
    bool is_load = bit_of(word, 20);
    int data = register_at(word, 12);

    if (!bit_of(word, 25)) {
        decode_addressing(address, word, is_load, word & 0xfff, in);
        if (!bit_of(word, 22))
            instruction_add_register(in, data);
        else if (is_load)
            in->overwritten = data;
    } else if ((word & 0x0ff000f0) == 0x07f000f0) { /* udf */
        in->flow = FLOW_STOP;
    } else if (is_load && !bit_of(word, 4)) {
        in->overwritten = data;
    }
}

/* Before there was blx, a call through a register was "mov lr, pc" and a jump. */
static bool is_old_call(const struct code *code, uint64_t address, uint32_t word)
{
    return (code_word_at(code, address - 4) & 0x0fffffff) == 0x01a0e00f &&
           register_at(word, 12) == ARM_PC;
}

static void decode(const struct code *code, uint64_t address, uint32_t word, struct instruction *in)
{
    uint32_t group = bits_of(word, 27, 25);

    if (word >> 28 == 15) {
        if (group == 5) /* blx */
            instruction_go(in, FLOW_CALL, address + 8,
                           sign_extended(word << 2 | bit_of(word, 24) << 1, 26));
        return;
    }
    in->condition = word >> 28;
    if (word == 0)
        in->flow = FLOW_STOP;
    else if (group < 4 && is_old_call(code, address, word))
        in->flow = FLOW_CALL;
    else if (group < 2)
        decode_data(address, word, in);
    else if (group < 4)
        decode_single(address, word, in);
    else if (group == 4)
        instruction_transfer_many(in, word);
    else if (group == 5)
        instruction_go(in, bit_of(word, 24) ? FLOW_CALL : FLOW_JUMP, address + 8,
                       sign_extended(word << 2, 26));
    else if (group == 6)
        instruction_transfer_floats(in, word, address + 8);
    else if (bit_of(word, 24))
        in->flow = FLOW_SYSTEM_CALL;
}

const struct instruction_set a32_instructions = {
    .decode = decode,
    .alignment = 4,
    .call_mask = 0xff000000,
    .call_bits = 0xeb000000,
    AARCH32_CONVENTIONS,
};
