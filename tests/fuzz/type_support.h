/* Uses types as a script would, which is when most of one is read. */
#pragma once

#include "support.h"

#include "lang/kernel_types.h"

enum {
    TYPE_DEPTH = 2,
    MEMBER_LIMIT = 24,
};

static inline void use_type(const struct type *type, int depth)
{
    SCOPED_BUFFER(name);

    if (!type)
        return;
    type_append_name(&name, type);
    for (size_t i = 0; i < type->enumerator_count; i++)
        use_text(type->enumerators[i].name);
    if (depth == 0)
        return;
    use_type(type->element, depth - 1);
    if (type->kind != TYPE_STRUCT)
        return;

    const struct members *members = type_members(type);

    for (size_t i = 0; i < members->count && i < MEMBER_LIMIT; i++) {
        use_text(members->fields[i].name);
        use_type(members->fields[i].type, depth - 1);
    }
}

static inline void use_signature(const struct signature *signature)
{
    for (size_t i = 0; i < signature->count && i < MEMBER_LIMIT; i++) {
        use_text(signature->parameters[i].declaration);
        use_type(signature->parameters[i].type, TYPE_DEPTH);
    }
    use_type(signature->result.type, TYPE_DEPTH);
}
