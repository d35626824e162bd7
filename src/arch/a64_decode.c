/* A64, the instructions of 64-bit Arm. Register 31 is the stack pointer or zero, by context. */
#include "arch/instruction.h"

enum {
    FP = 29,
    LINK = 30,
    SP = 31
};

static int data_register(uint32_t number)
{
    return number == SP ? NO_REGISTER : (int)number;
}

static void decode_branch(uint64_t address, uint32_t word, struct instruction *in)
{
    if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
        instruction_go(in, bit_of(word, 31) ? FLOW_CALL : FLOW_JUMP, address,
                       sign_extended(word << 2, 28));
    } else if ((word & 0xff000000) == 0x54000000 || (word & 0x7c000000) == 0x34000000) {
        bool tests_bit = (word & 0x7e000000) == 0x36000000;

        instruction_go(in, FLOW_JUMP, address, sign_extended(word >> 5 << 2, tests_bit ? 16 : 21));
        in->condition = CONDITION_OTHER;
    } else if ((word & 0xfe000000) == 0xd6000000) { /* br, blr, ret, and their signed forms */
        bool is_signed_return = bits_of(word, 24, 21) == 2 && bit_of(word, 11);

        in->flow = bit_of(word, 21) ? FLOW_CALL : FLOW_INDIRECT;
        in->via = is_signed_return ? LINK : data_register(bits_of(word, 9, 5));
        if (in->via == 16 || in->via == 17) /* which are kept for stubs and tail calls */
            in->via = NO_REGISTER;
    } else if ((word & 0xff000000) == 0xd4000000) {
        in->flow = (word & 0xffe0001f) == 0xd4000001 ? FLOW_SYSTEM_CALL : FLOW_STOP;
    }
}

static void decode_immediate(uint32_t word, struct instruction *in)
{
    uint32_t to = bits_of(word, 4, 0);

    if ((word & 0xbf800000) == 0x91000000) { /* add, sub */
        int64_t amount = (int64_t)bits_of(word, 21, 10) << (bit_of(word, 22) ? 12 : 0);

        instruction_sum(in, (int)to, (int)bits_of(word, 9, 5), bit_of(word, 30) ? -amount : amount);
    } else if ((word & 0x7fc00000) == 0x52800000) { /* movz */
        instruction_sum(in, data_register(to), NO_REGISTER,
                        (int64_t)bits_of(word, 20, 5) << (bit_of(word, 21) ? 16 : 0));
    } else if ((word & 0x7fe00000) == 0x72a00000) { /* movk, lsl 16, as it follows movz */
        instruction_sum(in, data_register(to), data_register(to),
                        (int64_t)bits_of(word, 20, 5) << 16);
    } else {
        in->overwritten = (word & 0xff800000) == 0x92000000 ? (int)to : data_register(to); /* and */
    }
}

static void decode_register(uint32_t word, struct instruction *in)
{
    uint32_t to = bits_of(word, 4, 0);
    int other = data_register(bits_of(word, 20, 16));

    if ((word & 0xffe0ffe0) == 0xaa0003e0) /* mov */
        instruction_sum(in, data_register(to), other, 0);
    else if ((word & 0xbfe0fc00) == 0x8b206000) /* add and sub, in the form that can name sp */
        in->sum =
            (struct register_sum){(int)to, (int)bits_of(word, 9, 5), other, bit_of(word, 30), 0};
    else if ((word & 0xbfe00000) == 0x8b200000)
        in->overwritten = (int)to;
    else if ((word & 0x1fe00000) != 0x1a400000) /* not ccmp */
        in->overwritten = data_register(to);
}

static void decode_pair(uint32_t word, struct instruction *in)
{
    static const enum indexing INDEXING[] = {INDEX_OFFSET, INDEX_AFTER, INDEX_OFFSET, INDEX_BEFORE};
    bool is_vector = bit_of(word, 26);
    int32_t size = 4 << (is_vector ? bits_of(word, 31, 30) : bit_of(word, 31));

    instruction_transfer(in, bit_of(word, 22), (int)bits_of(word, 9, 5),
                         sign_extended(word >> 15, 7) * size, INDEXING[bits_of(word, 24, 23)]);
    if (!is_vector && size == 8) {
        instruction_add_register(in, data_register(bits_of(word, 4, 0)));
        instruction_add_register(in, data_register(bits_of(word, 14, 10)));
    }
}

static void decode_single(uint32_t word, struct instruction *in)
{
    static const enum indexing INDEXING[] = {INDEX_OFFSET, INDEX_AFTER, INDEX_OFFSET, INDEX_BEFORE};
    bool is_word = (word & 0xc4800000) == 0xc0000000;
    bool is_load = !bit_of(word, 26) && bits_of(word, 23, 22);
    int data = data_register(bits_of(word, 4, 0));
    int base = (int)bits_of(word, 9, 5);

    if (bit_of(word, 24))
        instruction_transfer(in, is_load, base, (int32_t)bits_of(word, 21, 10) * 8, INDEX_OFFSET);
    else if (!bit_of(word, 21))
        instruction_transfer(in, is_load, base, sign_extended(word >> 12, 9),
                             INDEXING[bits_of(word, 11, 10)]);
    if (is_word && in->transfer.base != NO_REGISTER)
        instruction_add_register(in, data);
    else if (is_load && (word & 0xc0800000) != 0xc0800000) /* not prfm */
        in->overwritten = data;
}

static void decode(const struct code *code, uint64_t address, uint32_t word, struct instruction *in)
{
    (void)code;
    if ((word & 0x1c000000) == 0x14000000)
        decode_branch(address, word, in);
    else if ((word & 0x1c000000) == 0x10000000)
        decode_immediate(word, in);
    else if ((word & 0x0e000000) == 0x0a000000)
        decode_register(word, in);
    else if ((word & 0x3a000000) == 0x28000000)
        decode_pair(word, in);
    else if ((word & 0x3a000000) == 0x38000000)
        decode_single(word, in);
    else if ((word & 0xffa0f81f) == 0x0420501f) /* addvl sp: by the length of a vector */
        in->overwritten = SP;
    else if (word >> 16 == 0) /* udf */
        in->flow = FLOW_STOP;
}

const struct instruction_set a64_instructions = {
    .decode = decode,
    .alignment = 4,
    .word_size = 8,
    .sp = SP,
    .fp = FP,
    .spare = 19,
    .link = LINK,
    .pc = NO_REGISTER,
    .scratch_registers = 0x7ffff | 1U << LINK,
    .call_mask = 0xfc000000,
    .call_bits = 0x94000000,
    .number_register = 8,
    .exit_number = 93,
    .clone_number = 220,
    .signal_return_numbers = {139, 139},
};
