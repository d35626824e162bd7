/* Tells A32 from Thumb by how the words around an address look. Nearly every A32 instruction starts
 * with the condition "always", and few pairs of Thumb halfwords do. */
#include "arch/aarch32.h"

enum {
    WORDS_EACH_WAY = 12,
    SURE = 12
};

static bool is_near_branch(uint32_t word)
{
    return (word & 0x0e000000) == 0x0a000000 &&
           (bits_of(word, 23, 12) == 0 || bits_of(word, 23, 12) == 0xfff);
}

static bool is_a32_return(uint32_t word)
{
    return (word & 0x0ffffff0) == 0x012fff10 || word == 0xe49df004 ||
           (word & 0xfffff000) == 0xe5bcf000; /* which ends a PLT stub */
}

/* mov, cmp, add, sub, and loads and stores with a small offset or of a few registers. */
static bool is_often_conditional(uint32_t word)
{
    uint32_t operation = bits_of(word, 27, 20) & ~0x21U;

    return operation == 0x1a || operation == 0x14 || operation == 0x08 || operation == 0x04 ||
           (word & 0x0e000f00) == 0x04000000 || (word & 0x0fe08000) == 0x08a00000;
}

/* Above zero for A32. */
static int score_at(const struct code *code, uint64_t address)
{
    uint32_t word = code_word_at(code, address);
    uint32_t before = code_word_at(code, address - 4);
    uint32_t top = word >> 24;
    uint32_t low = word & 0xffff;

    if (is_a32_return(word))
        return SURE;
    if (top >= 0xe0 && top <= 0xe5)
        return 4;
    if (word >> 16 == 0 || word >> 16 == 0xffff) /* data */
        return 0;
    if (is_near_branch(word))
        return top >> 4 == 0xe ? 4 : 3;
    if (top >> 4 == 0xe)
        return word >> 16 == 0xe92d || word >> 16 == 0xe8bd || top == 0xe6 || top == 0xe7 ? 0 : 1;
    if (top >= 0xf2 && top <= 0xf5) /* vectors */
        return 1;
    if (!is_often_conditional(word) || low >> 11 >= 0x1e)
        return -3;
    /* Conditional instructions come in runs, or after one that sets the flags. */
    return before >> 20 == word >> 20 || (before & 0xfc100000) == 0xe0100000 ? 2 : 0;
}

/* Whether nothing runs on from it, so that what follows may be of the other set. */
static bool ends_a32(uint32_t word)
{
    return word >> 28 == 0xe && (is_a32_return(word) || (word & 0xffff8000) == 0xe8bd8000 ||
                                 (is_near_branch(word) && !bit_of(word, 24)));
}

static bool ends_thumb(uint32_t word)
{
    return word >> 16 == 0x4770 || word >> 24 == 0xbd || word == 0xbf004770 ||
           (word & 0xffffff00) == 0xbf00bd00;
}

const struct instruction_set *aarch32_guess_set(const struct code *code, uint64_t pc)
{
    int score = 0;

    /* A PLT stub's entry for Thumb callers is "bx pc". */
    if (pc % 4 || (code_word_at(code, pc) & 0xffff) == 0x4778)
        return &thumb_instructions;
    for (uint64_t i = 0; i < WORDS_EACH_WAY; i++) {
        uint32_t word = code_word_at(code, pc + 4 * i);

        score += score_at(code, pc + 4 * i);
        if ((score > 0 && ends_a32(word)) || (score < 0 && ends_thumb(word)))
            break;
    }
    /* What comes before may be another function, so it only settles a doubt. */
    for (uint64_t i = 1; i <= WORDS_EACH_WAY && score > -SURE && score < SURE; i++) {
        uint32_t word = code_word_at(code, pc - 4 * i);

        if (score && (ends_a32(word) || ends_thumb(word)))
            break;
        score += score_at(code, pc - 4 * i);
    }
    return score > 0 ? &a32_instructions : &thumb_instructions;
}
