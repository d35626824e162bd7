/* Classifies a value as the x86-64, aarch64 and C++ ABIs do, to say how a call passes it. */
#include "base/text.h"
#include "lang/debug_entries.h"

#include <dwarf.h>

enum {
    WORD_BITS = 64,
    REGISTER_BYTES = 16, /* the most that goes in registers */
    UNIFORM_FLOAT_LIMIT = 4,
};

struct classifier {
    struct debug_types *types;
    struct passing passing;
    size_t visits;
    uint32_t float_size; /* of the floats that have been met */
};

static void mark(struct passing *passing, uint64_t bits, uint64_t count, enum word_class class)
{
    for (uint64_t word = bits / WORD_BITS; word < 2 && word * WORD_BITS < bits + count; word++)
        if (passing->words[word] != WORD_INTEGER)
            passing->words[word] = class;
}

static bool is_long_double(struct dwarf_types *dwarf, const struct entry *type)
{
    SCOPED_BUFFER(name);

    entry_append_name(dwarf, type, ENTRY_NAME, &name);
    return text_ends_with(buffer_string(&name), "long double");
}

static void classify_scalar(struct classifier *state, const struct entry *type, uint64_t bits)
{
    uint64_t encoding = type->values[ENTRY_ENCODING];
    uint64_t count = debug_convert(state->types, *type)->size * 8ULL;
    bool is_complex = encoding == DW_ATE_complex_float;
    bool is_float = is_complex || encoding == DW_ATE_float || type->values[ENTRY_IS_VECTOR];
    uint64_t part = is_complex ? count / 2 : count;

    state->passing.is_long_double |= is_float && is_long_double(state->types->dwarf, type);
    state->passing.is_in_memory |=
        state->passing.is_long_double || (part && bits % part % WORD_BITS);
    /* A vector or a 128-bit float takes one register, however wide it is. */
    mark(&state->passing, bits, is_float && part > WORD_BITS ? WORD_BITS : count,
         is_float ? WORD_FLOAT : WORD_INTEGER);
}

static void classify(struct classifier *state, struct entry type, uint64_t bits, unsigned depth)
{
    struct debug_types *types = state->types;

    type = dwarf_types_resolve(types->dwarf, type);
    if (depth == DWARF_NESTING_LIMIT || ++state->visits > DEBUG_MEMBER_LIMIT)
        return;
    if (type.tag == DW_TAG_array_type && !type.values[ENTRY_IS_VECTOR]) {
        struct entry element = entry_type(types->dwarf, &type);
        uint64_t size = debug_convert(types, type)->size,
                 step = debug_convert(types, element)->size;

        for (uint64_t at = 0; step && at < size && at < REGISTER_BYTES; at += step)
            classify(state, element, bits + at * 8, depth + 1);
    } else if (entry_has_members(&type)) {
        EACH_CHILD (member, types->dwarf, &type) {
            uint64_t start = bits + debug_member_bits(types, &member);

            if (member.values[ENTRY_BIT_SIZE])
                mark(&state->passing, start, member.values[ENTRY_BIT_SIZE], WORD_INTEGER);
            else if (entry_is_stored_member(&member))
                classify(state, entry_type(types->dwarf, &member), start, depth + 1);
        }
    } else {
        classify_scalar(state, &type, bits);
    }
}

static bool has_uniform_floats(struct classifier *state, struct entry type, unsigned depth)
{
    struct dwarf_types *dwarf = state->types->dwarf;

    type = dwarf_types_resolve(dwarf, type);
    if (depth == DWARF_NESTING_LIMIT || ++state->visits > DEBUG_MEMBER_LIMIT)
        return false;
    if (type.tag == DW_TAG_array_type && !type.values[ENTRY_IS_VECTOR])
        return has_uniform_floats(state, entry_type(dwarf, &type), depth + 1);
    if (entry_has_members(&type)) {
        EACH_CHILD (member, dwarf, &type)
            if (entry_is_stored_member(&member) &&
                !has_uniform_floats(state, entry_type(dwarf, &member), depth + 1))
                return false;
        return true;
    }

    bool is_complex = type.values[ENTRY_ENCODING] == DW_ATE_complex_float;
    uint32_t size = debug_convert(state->types, type)->size >> is_complex;

    if (!state->float_size)
        state->float_size = size;
    return size == state->float_size && size <= REGISTER_BYTES &&
           (is_complex || type.values[ENTRY_ENCODING] == DW_ATE_float ||
            type.values[ENTRY_IS_VECTOR]);
}

static unsigned count_uniform_floats(struct debug_types *types, struct entry type)
{
    struct classifier state = {.types = types};

    if (!has_uniform_floats(&state, type, 0) || !state.float_size)
        return 0;

    uint32_t count = debug_convert(types, type)->size / state.float_size;

    return count <= UNIFORM_FLOAT_LIMIT ? count : 0;
}

struct passing debug_passing_of(struct debug_types *types, struct entry type)
{
    struct classifier state = {.types = types,
                               .passing.uniform_floats = count_uniform_floats(types, type)};

    if (debug_convert(types, type)->size > REGISTER_BYTES)
        state.passing.is_in_memory = true;
    else
        classify(&state, type, 0, 0);
    return state.passing;
}

static bool takes_only_own_reference(struct debug_types *types, const struct entry *method,
                                     const struct entry *record)
{
    struct dwarf_types *dwarf = types->dwarf;
    size_t count = 0;
    bool is_own = false;

    EACH_CHILD (parameter, dwarf, method) {
        if (parameter.tag != DW_TAG_formal_parameter || parameter.values[ENTRY_IS_ARTIFICIAL])
            continue;

        struct entry type = dwarf_types_resolve(dwarf, entry_type(dwarf, &parameter));

        count++;
        is_own = (type.tag == DW_TAG_reference_type || type.tag == DW_TAG_rvalue_reference_type) &&
                 debug_convert(types, type)->element == debug_convert(types, *record);
    }
    return count == 1 && is_own;
}

/* A destructor, or a copy or move constructor, that the programmer wrote. */
static bool is_custom_lifecycle(struct debug_types *types, const struct entry *method,
                                const struct entry *record)
{
    SCOPED_BUFFER(name);
    SCOPED_BUFFER(record_name);

    if (method->values[ENTRY_IS_ARTIFICIAL] || method->values[ENTRY_IS_DELETED] ||
        method->values[ENTRY_DEFAULTED] == DW_DEFAULTED_in_class)
        return false;
    entry_append_name(types->dwarf, method, ENTRY_NAME, &name);
    entry_append_name(types->dwarf, record, ENTRY_NAME, &record_name);

    char *plain = buffer_string(&record_name);

    plain[strcspn(plain, "<")] = '\0';
    return *buffer_string(&name) == '~' || (!strcmp(buffer_string(&name), plain) &&
                                            takes_only_own_reference(types, method, record));
}

/* clang says whether a class is trivial for calls. With gcc it follows from the members. */
static bool is_nontrivial(struct classifier *state, struct entry type, unsigned depth)
{
    struct dwarf_types *dwarf = state->types->dwarf;

    type = dwarf_types_resolve(dwarf, type);
    if (depth == DWARF_NESTING_LIMIT || ++state->visits > DEBUG_MEMBER_LIMIT)
        return false;
    if (type.tag == DW_TAG_array_type)
        return is_nontrivial(state, entry_type(dwarf, &type), depth + 1);
    if (!entry_has_members(&type) || type.kinds[ENTRY_CONVENTION])
        return type.values[ENTRY_CONVENTION] == DW_CC_pass_by_reference;
    EACH_CHILD (child, dwarf, &type)
        if (child.values[ENTRY_VIRTUALITY] ||
            (child.tag == DW_TAG_subprogram && is_custom_lifecycle(state->types, &child, &type)) ||
            (entry_is_stored_member(&child) &&
             is_nontrivial(state, entry_type(dwarf, &child), depth + 1)))
            return true;
    return false;
}

bool debug_is_passed_by_address(struct debug_types *types, struct entry type)
{
    return is_nontrivial(&(struct classifier){.types = types}, type, 0);
}
