#include "arch/code_scan.h"
#include "arch/instruction.h"

enum {
    INSTRUCTION_SIZE = 4,
    REGISTER_COUNT = 32,
    SWITCH_REACH = 4, /* instructions */
    ADRP_PAGE = 4096
};

unsigned code_alignment(void)
{
    return INSTRUCTION_SIZE;
}

enum instruction_boundary code_check_boundary(const struct code *code, uint64_t pc)
{
    (void)code;
    return pc % INSTRUCTION_SIZE ? INSIDE_INSTRUCTION : AT_BOUNDARY;
}

/* Of adr in bytes, and of adrp in pages. */
static uint64_t distance_of(uint32_t word)
{
    return (uint64_t)(int64_t)sign_extended(bits_of(word, 23, 5) << 2 | bits_of(word, 30, 29), 21);
}

/* An address comes from adr, or from adrp and a later add. Both are relative to the code. */
void code_each_address_taken(const struct code *code, bool is_relocated,
                             void (*visit)(void *context, uint64_t address), void *context)
{
    uint64_t pages[REGISTER_COUNT] = {0};
    bool has_page[REGISTER_COUNT] = {0};

    (void)is_relocated;
    for (uint64_t pc = code->address; pc - code->address < code->size; pc += INSTRUCTION_SIZE) {
        uint32_t word = code_word_at(code, pc), to = bits_of(word, 4, 0),
                 from = bits_of(word, 9, 5);
        uint64_t address = 0;

        if ((word & 0x9f000000) == 0x90000000) { /* adrp */
            pages[to] = (pc / ADRP_PAGE + distance_of(word)) * ADRP_PAGE;
            has_page[to] = true;
        } else if ((word & 0x9f000000) == 0x10000000) { /* adr */
            address = pc + distance_of(word);
        } else if ((word & 0xffc00000) == 0x91000000 && has_page[from]) { /* add */
            address = pages[from] + bits_of(word, 21, 10);
        } else if ((word & 0xffc00000) == 0xf9400000) { /* ldr */
            has_page[to] = false;
        }
        if (address && address % INSTRUCTION_SIZE == 0)
            visit(context, address);
    }
}

/* A switch adds an entry of its table to an address, shortly before it jumps there. */
static bool is_switch(const struct code *code, uint64_t pc, uint32_t via)
{
    for (unsigned back = 1; back <= SWITCH_REACH; back++) {
        uint32_t word = code_word_at(code, pc - (uint64_t)back * INSTRUCTION_SIZE);

        if (bits_of(word, 4, 0) == via)
            return (word & 0xff000000) == 0x8b000000; /* add, of two registers */
    }
    return false;
}

static bool is_jump_out(const struct code *code, uint64_t pc, uint32_t word)
{
    if ((word & 0xfc000000) == 0x14000000) { /* b */
        int64_t distance = (int64_t)sign_extended(bits_of(word, 25, 0), 26) * INSTRUCTION_SIZE;

        return pc + (uint64_t)distance - code->address >= code->size;
    }
    return (word & 0xfefff000) == 0xd61f0000 && /* br, and its forms that authenticate */
           !is_switch(code, pc, bits_of(word, 9, 5));
}

bool code_each_exit(const struct code *code,
                    void (*visit)(void *context, uint64_t address, bool is_return), void *context)
{
    for (uint64_t pc = code->address; pc - code->address < code->size; pc += INSTRUCTION_SIZE) {
        uint32_t word = code_word_at(code, pc);
        bool is_return = (word & 0xfffff000) == 0xd65f0000; /* ret, retaa and retab */

        if (is_return || is_jump_out(code, pc, word))
            visit(context, pc, is_return);
    }
    return true;
}
