/* How C's types appear to scripts, whether they come from BTF, DWARF or C text. */
#pragma once

#include "lang/type.h"

/* An integer or a float. One that is wider than 64 bits is an array of bytes. */
const struct type *type_c_number(struct arena *arena, uint32_t size, bool is_signed);
/* An array of characters is a string, unless it is flexible and so has no size to read. */
const struct type *type_c_array(struct arena *arena, const struct type *element, uint32_t length,
                                bool holds_characters);
