#include "lang/c_type.h"

const struct type *type_c_number(struct arena *arena, uint32_t size, bool is_signed)
{
    if (size <= 8)
        return type_integer(size, is_signed);

    struct type *bytes = type_variant(arena, type_array(arena, type_integer(1, false), size));

    bytes->alignment = 16;
    return bytes;
}

const struct type *type_c_array(struct arena *arena, const struct type *element, uint32_t length,
                                bool holds_characters)
{
    if (!holds_characters || !length || length > INT32_MAX)
        return type_array(arena, element, length);

    struct type *string = type_variant(arena, type_string(arena, length));

    string->is_raw = true;
    return string;
}
