#include "arch/instruction.h"

#include "base/reader.h"

uint32_t code_word_at(const struct code *code, uint64_t address)
{
    struct reader reader = reader_of(code->bytes, code->size, false);

    reader_seek(&reader, address - code->address);
    return (uint32_t)reader_uint(&reader, reader_left(&reader) < 4 ? reader_left(&reader) : 4);
}

/* PLT stubs jump through ip, and the first of them through lr. */
static bool is_stub_base(const struct instruction_set *set, int base)
{
    return base == set->link || base == set->sp - 1;
}

/* In 32-bit Arm, writing the pc is a jump. */
static void notice_jump(const struct instruction_set *set, struct instruction *instruction)
{
    const struct register_transfer *transfer = &instruction->transfer;
    bool is_loaded =
        transfer->is_load && transfer->count && transfer->registers[transfer->count - 1] == set->pc;

    if (set->pc != NO_REGISTER && instruction->flow == FLOW_NEXT &&
        (is_loaded || instruction->sum.to == set->pc || instruction->overwritten == set->pc)) {
        instruction->flow = FLOW_INDIRECT;
        instruction->via = is_loaded && is_stub_base(set, transfer->base) ? NO_REGISTER : set->pc;
    }
}

bool instruction_decode(const struct instruction_set *set, const struct code *code,
                        uint64_t address, struct instruction *instruction)
{
    uint64_t position = address - code->address;

    *instruction = (struct instruction){
        .size = 4,
        .condition = CONDITION_ALWAYS,
        .via = NO_REGISTER,
        .overwritten = NO_REGISTER,
        .sum.to = NO_REGISTER,
        .transfer.base = NO_REGISTER,
    };
    if (position >= code->size || address % set->alignment)
        return false;
    set->decode(code, address, code_word_at(code, address), instruction);
    notice_jump(set, instruction);
    return instruction->size <= code->size - position;
}

bool instruction_lowers_stack(const struct instruction_set *set,
                              const struct instruction *instruction)
{
    const struct register_sum *sum = &instruction->sum;

    return (instruction->transfer.base == set->sp && instruction->transfer.base_step < 0) ||
           (sum->to == set->sp && sum->from == set->sp && sum->constant < 0);
}

bool instruction_saves_link(const struct instruction_set *set,
                            const struct instruction *instruction)
{
    const struct register_transfer *transfer = &instruction->transfer;

    /* 32-bit code is short of registers, so it also uses this one for data, and spills that. */
    return !transfer->is_load && transfer->base == set->sp &&
           (transfer->base_step < 0 || set->word_size == 8) &&
           memchr(transfer->registers, set->link, transfer->count);
}

void instruction_transfer(struct instruction *instruction, bool is_load, int base, int32_t offset,
                          enum indexing indexing)
{
    instruction->transfer = (struct register_transfer){
        .is_load = is_load,
        .base = base,
        .offset = indexing == INDEX_AFTER ? 0 : offset,
        .base_step = indexing == INDEX_OFFSET ? 0 : offset,
    };
}

void instruction_add_register(struct instruction *instruction, int number)
{
    instruction->transfer.registers[instruction->transfer.count++] = (int8_t)number;
}

void instruction_transfer_many(struct instruction *instruction, uint32_t word)
{
    bool is_before = bit_of(word, 24);
    bool is_upwards = bit_of(word, 23);
    int32_t size = 4 * __builtin_popcount(word & 0xffff);

    instruction->transfer = (struct register_transfer){
        .is_load = bit_of(word, 20),
        .base = (int)bits_of(word, 19, 16),
        .offset = (is_upwards ? 0 : -size) + (is_before == is_upwards ? 4 : 0),
        .base_step = bit_of(word, 21) * (is_upwards ? size : -size),
    };
    for (int number = 0; number < TRANSFER_LIMIT; number++)
        if (bit_of(word, (unsigned)number))
            instruction_add_register(instruction, number);
}

void instruction_transfer_floats(struct instruction *instruction, uint32_t word, uint64_t pc)
{
    int base = (int)bits_of(word, 19, 16);
    int64_t offset = (int64_t)bits_of(word, 7, 0) * (bit_of(word, 23) ? 4 : -4);

    if (bit_of(word, 21))
        instruction_sum(instruction, base, base, offset);
    else if (base == 15 && bit_of(word, 24))
        instruction->literal = pc + (uint64_t)offset;
}
