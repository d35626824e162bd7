#include "probe/registers.h"

const struct type *type_of_word(struct arena *arena, enum address_space space)
{
    struct type *word = type_variant(arena, type_integer(sizeof(uint64_t), false));

    word->space = space;
    return word;
}
