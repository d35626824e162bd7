/* Thumb and Thumb-2: instructions of one halfword or two, which read the pc as their address
 * plus 4. */
#include "arch/aarch32.h"

static uint64_t literal_base(uint64_t address)
{
    return (address + 4) & ~UINT64_C(3);
}

static int low_register(uint32_t half, unsigned low)
{
    return (int)(half >> low & 7);
}

/* Shifts, and sums of low registers. */
static void decode_short_arithmetic(uint32_t half, struct instruction *in)
{
    int64_t small = bits_of(half, 8, 6);
    int64_t byte = half & 0xff;
    int to = low_register(half, 8);

    if (half >> 10 == 7)
        instruction_sum(in, low_register(half, 0), low_register(half, 3),
                        bit_of(half, 9) ? -small : small);
    else if (half >> 13 == 0)
        in->overwritten = low_register(half, 0);
    else if (half >> 11 == 4)
        instruction_sum(in, to, NO_REGISTER, byte);
    else if (half >> 11 != 5)
        instruction_sum(in, to, to, bit_of(half, 11) ? -byte : byte);
}

/* add, cmp, mov and bx, which reach all registers. */
static void decode_short_high(uint32_t half, struct instruction *in)
{
    int to = low_register(half, 0) | bit_of(half, 7) << 3;
    int other = register_at(half, 3);

    switch (bits_of(half, 9, 8)) {
    case 0:
        in->sum = (struct register_sum){to, to, other, false, 0};
        break;
    case 2:
        instruction_sum(in, to, other, 0);
        break;
    case 3:
        in->flow = bit_of(half, 7) ? FLOW_CALL : FLOW_INDIRECT;
        in->via = other;
        break;
    default:
        break;
    }
}

static void decode_short_other(uint64_t address, uint32_t half, struct instruction *in)
{
    int64_t amount = (int64_t)(half & 0x7f) * 4;

    if (half >> 8 == 0xb0) {
        instruction_sum(in, ARM_SP, ARM_SP, bit_of(half, 7) ? -amount : amount);
    } else if ((half & 0xf500) == 0xb100) { /* cbz, cbnz */
        instruction_go(in, FLOW_JUMP, address + 4, bit_of(half, 9) << 6 | bits_of(half, 7, 3) << 1);
        in->condition = CONDITION_OTHER;
    } else if (half >> 9 == 0x5a) { /* push */
        instruction_transfer_many(in, 0xe92d0000 | (half & 0xff) | bit_of(half, 8) << ARM_LR);
    } else if (half >> 9 == 0x5e) { /* pop */
        instruction_transfer_many(in, 0xe8bd0000 | (half & 0xff) | bit_of(half, 8) << ARM_PC);
    } else if (half >> 8 == 0xbe) { /* bkpt */
        in->flow = FLOW_STOP;
    } else if (half >> 8 == 0xbf && half & 15) {
        in->it_state = (uint8_t)half;
    }
}

static void decode_short(uint64_t address, uint32_t half, struct instruction *in)
{
    int32_t words = (int32_t)(half & 0xff) * 4;

    in->size = 2;
    if (half == 0 || half >> 8 == 0xde) { /* padding or data; udf */
        in->flow = FLOW_STOP;
    } else if (half < 0x4000) {
        decode_short_arithmetic(half, in);
    } else if (half >> 10 == 0x11) {
        decode_short_high(half, in);
    } else if (half >> 11 == 9) {
        in->overwritten = low_register(half, 8);
        in->literal = literal_base(address) + (uint64_t)words;
    } else if (half >> 12 >= 5 && half >> 12 <= 8 && bit_of(half, 11)) { /* loads */
        in->overwritten = low_register(half, 0);
    } else if (half >> 12 == 9) {
        instruction_transfer(in, bit_of(half, 11), ARM_SP, words, INDEX_OFFSET);
        instruction_add_register(in, low_register(half, 8));
    } else if (half >> 12 == 10) {
        instruction_sum(in, low_register(half, 8), bit_of(half, 11) ? ARM_SP : ARM_PC, words);
    } else if (half >> 12 == 11) {
        decode_short_other(address, half, in);
    } else if (half >> 8 == 0xdf) {
        in->flow = FLOW_SYSTEM_CALL;
    } else if (half >> 12 == 13) {
        instruction_go(in, FLOW_JUMP, address + 4, sign_extended(half << 1, 9));
        in->condition = bits_of(half, 11, 8);
    } else if (half >> 12 == 14) {
        instruction_go(in, FLOW_JUMP, address + 4, sign_extended(half << 1, 12));
    }
}

/* From here on, `word` has the first halfword in its upper half, as the manual draws it. */

static void decode_branch(uint64_t address, uint32_t word, struct instruction *in)
{
    uint32_t sign = bit_of(word, 26);
    uint32_t j1 = bit_of(word, 13);
    uint32_t j2 = bit_of(word, 11);
    uint32_t low = bits_of(word, 10, 0) << 1;

    if (word & 0x5000) {
        uint32_t high = sign << 2 | (j1 == sign) << 1 | (j2 == sign);

        instruction_go(in, bit_of(word, 14) ? FLOW_CALL : FLOW_JUMP,
                       bit_of(word, 12) ? address + 4 : literal_base(address),
                       sign_extended(high << 22 | bits_of(word, 25, 16) << 12 | low, 25));
    } else if (bits_of(word, 25, 23) != 7) {
        uint32_t high = sign << 2 | j2 << 1 | j1;

        instruction_go(in, FLOW_JUMP, address + 4,
                       sign_extended(high << 18 | bits_of(word, 21, 16) << 12 | low, 21));
        in->condition = bits_of(word, 25, 22);
    } else if ((word & 0xfff0f000) == 0xf7f0a000) { /* udf */
        in->flow = FLOW_STOP;
    }
}

static uint32_t expand_immediate(uint32_t packed)
{
    static const uint32_t REPEATS[] = {1, 0x00010001, 0x01000100, 0x01010101};

    return packed >> 10 ? rotated_right(0x80 | (packed & 0x7f), packed >> 7)
                        : (packed & 0xff) * REPEATS[packed >> 8];
}

/* Comparisons are the operations whose result would go to the pc. */
static void overwrite(struct instruction *in, int number)
{
    in->overwritten = number == ARM_PC ? NO_REGISTER : number;
}

static void decode_immediate(uint32_t word, struct instruction *in)
{
    uint32_t packed = bit_of(word, 26) << 11 | bits_of(word, 14, 12) << 8 | (word & 0xff);
    int64_t amount = bit_of(word, 25) ? packed : expand_immediate(packed);
    uint32_t operation = bits_of(word, 25, 21);
    int from = register_at(word, 16);
    int to = register_at(word, 8);

    if (to == ARM_PC)
        return;
    if (operation == 8 || operation == 16) /* add, addw */
        instruction_sum(in, to, from, amount);
    else if (operation == 13 || operation == 21) /* sub, subw */
        instruction_sum(in, to, from, -amount);
    else if (operation == 2 && from == ARM_PC) /* mov */
        instruction_sum(in, to, NO_REGISTER, amount);
    else if (operation == 18) /* movw */
        instruction_sum(in, to, NO_REGISTER, amount | from << 12);
    else if (operation == 22) /* movt, as it follows movw */
        instruction_sum(in, to, to, (int32_t)((amount | from << 12) << 16));
    else
        in->overwritten = to;
}

static void decode_register(uint32_t word, struct instruction *in)
{
    uint32_t operation = bits_of(word, 24, 21);
    int from = register_at(word, 16);
    int to = register_at(word, 8);
    bool is_plain = !(word & 0x70f0) && to != ARM_PC;

    if (is_plain && (operation == 8 || operation == 13))
        in->sum = (struct register_sum){to, from, register_at(word, 0), operation == 13, 0};
    else if (is_plain && operation == 2 && from == ARM_PC)
        instruction_sum(in, to, register_at(word, 0), 0);
    else
        overwrite(in, to);
}

static void decode_single(uint64_t address, uint32_t word, struct instruction *in)
{
    bool is_load = bit_of(word, 20);
    int base = register_at(word, 16);
    int data = register_at(word, 12);
    int32_t far = (int32_t)(word & 0xfff);
    int32_t near = (int32_t)(word & 0xff);

    if (base == ARM_PC)
        in->literal = literal_base(address) + (uint64_t)(bit_of(word, 23) ? far : -far);
    else if (bit_of(word, 23))
        instruction_transfer(in, is_load, base, far, INDEX_OFFSET);
    else if (bit_of(word, 11))
        instruction_transfer(in, is_load, base, bit_of(word, 9) ? near : -near,
                             indexing_of(bit_of(word, 10), bit_of(word, 8)));
    if (bits_of(word, 22, 21) != 2)
        overwrite(in, is_load ? data : NO_REGISTER);
    else if (in->transfer.base != NO_REGISTER)
        instruction_add_register(in, data);
    else if (is_load)
        in->overwritten = data;
}

static void decode_several(const struct code *code, uint64_t address, uint32_t word,
                           struct instruction *in)
{
    int32_t offset = (int32_t)(word & 0xff) * (bit_of(word, 23) ? 4 : -4);

    if (!bit_of(word, 22)) {
        instruction_transfer_many(in, word);
    } else if ((word & 0xffffffe0) == 0xe8dff000) { /* tbb, tbh: this takes the first case */
        uint32_t entry = code_word_at(code, address + 4) & (bit_of(word, 4) ? 0xffff : 0xff);

        if (bit_of(word, 4) && code->has_big_endian_data)
            entry = __builtin_bswap16((uint16_t)entry);
        instruction_go(in, FLOW_TABLE, address + 4, 2 * (int64_t)entry);
    } else if (bit_of(word, 24) || bit_of(word, 21)) { /* ldrd, strd */
        instruction_transfer(in, bit_of(word, 20), register_at(word, 16), offset,
                             indexing_of(bit_of(word, 24), bit_of(word, 21)));
        instruction_add_register(in, register_at(word, 12));
        instruction_add_register(in, register_at(word, 8));
        if (in->transfer.base == ARM_PC)
            in->literal = literal_base(address) + (uint64_t)offset;
    }
}

static void decode(const struct code *code, uint64_t address, uint32_t word, struct instruction *in)
{
    word = rotated_right(word, 16);
    if (word >> 27 < 0x1d)
        decode_short(address, word >> 16, in);
    else if (word >> 25 == 0x74)
        decode_several(code, address, word, in);
    else if (word >> 25 == 0x75)
        decode_register(word, in);
    else if (word >> 25 == 0x76)
        instruction_transfer_floats(in, word, literal_base(address));
    else if (word >> 27 == 0x1e && bit_of(word, 15))
        decode_branch(address, word, in);
    else if (word >> 27 == 0x1e)
        decode_immediate(word, in);
    else if (word >> 25 == 0x7c && (word & 0x01100000) != 0x01000000) /* not vectors */
        decode_single(address, word, in);
    else if (word >> 25 == 0x7d)
        overwrite(in, register_at(word, 8));
}

const struct instruction_set thumb_instructions = {
    .decode = decode,
    .alignment = 2,
    .call_mask = 0xd000f800,
    .call_bits = 0xd000f000,
    AARCH32_CONVENTIONS,
};
