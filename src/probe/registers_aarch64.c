#include "probe/registers.h"

#include "base/text.h"

#include <ctype.h>

/* The words of struct pt_regs. x0 to x30 come first. */
enum {
    FP = 29,
    LR,
    SP,
    PC,
    PSTATE
};

enum {
    WORD = 8,
    ARGUMENT_COUNT = 8 /* in general registers, and as many in vector ones */
};

static const struct {
    const char *name;
    int32_t number;
} NAMED[] = {{"fp", FP}, {"lr", LR}, {"sp", SP}, {"pc", PC}, {"ip", PC}, {"pstate", PSTATE}};

static bool find_numbered(const char *name, const char *before, const char *after, int32_t *offset)
{
    char *end;

    if (!text_starts_with(name, before) || !isdigit((unsigned char)name[strlen(before)]))
        return false;

    unsigned long number = strtoul(name + strlen(before), &end, 10);

    if (number > LR || strcmp(end, after) != 0)
        return false;
    *offset = (int32_t)number * WORD;
    return true;
}

/* bpftrace calls x0 both r0 and regs[0]. */
bool registers_find(const char *name, int32_t *offset)
{
    for (size_t i = 0; i < COUNT_OF(NAMED); i++) {
        *offset = NAMED[i].number * WORD;
        if (strcmp(name, NAMED[i].name) == 0)
            return true;
    }
    return find_numbered(name, "x", "", offset) || find_numbered(name, "r", "", offset) ||
           find_numbered(name, "regs[", "]", offset);
}

bool registers_find_part(const char *name, int32_t *offset, uint32_t *size)
{
    bool is_half = find_numbered(name, "w", "", offset);

    *size = is_half ? WORD / 2 : WORD;
    return is_half || registers_find(name, offset);
}

unsigned registers_argument_count(void)
{
    return ARGUMENT_COUNT;
}

static struct argument in_register(const struct type *type, size_t number)
{
    return (struct argument){
        .type = type, .kind = OPERAND_CONTEXT, .offset = (int32_t)number * WORD};
}

static struct argument at_register(const struct type *type, int32_t offset, int64_t displacement)
{
    return (struct argument){
        .type = type, .kind = OPERAND_MEMORY, .offset = offset, .displacement = displacement};
}

struct argument registers_argument(struct arena *arena, unsigned number, enum address_space space)
{
    const struct type *word = type_of_word(arena, space);

    if (number < ARGUMENT_COUNT)
        return in_register(word, number);
    return at_register(word, SP * WORD, (int64_t)(number - ARGUMENT_COUNT) * WORD);
}

struct argument registers_result(struct arena *arena, enum address_space space)
{
    return in_register(type_of_word(arena, space), 0);
}

struct placement {
    size_t integers;
    size_t vectors;
    int64_t stack;
};

static struct argument place_on_stack(struct placement *used, const struct type *type)
{
    int64_t alignment = type->alignment > WORD ? 2 * WORD : WORD;
    int64_t position = (used->stack + alignment - 1) / alignment * alignment;

    used->stack = position + type->size;
    return at_register(type, SP * WORD, position);
}

/* Once a value does not fit in the registers that are left, no later one uses them. */
static struct argument place_in_words(struct placement *used, const struct type *type)
{
    size_t first = used->integers + (type->alignment > WORD ? used->integers % 2 : 0);

    used->integers = first + (type->size + WORD - 1) / WORD;
    if (used->integers > ARGUMENT_COUNT)
        return place_on_stack(used, type);

    struct argument argument = in_register(type, first);

    if (type->size > WORD) {
        argument.kind = OPERAND_PAIR;
        argument.index = argument.offset + WORD;
    }
    return argument;
}

static struct argument place(struct placement *used, const struct type *type,
                             const struct passing *passing)
{
    const struct argument missing = {.type = type, .kind = OPERAND_MISSING};

    if (passing->uniform_floats) {
        used->vectors += passing->uniform_floats;
        return used->vectors > ARGUMENT_COUNT ? place_on_stack(used, type) : missing;
    }
    if (!type->size)
        return missing;
    if (type->size <= 2 * WORD)
        return place_in_words(used, type);

    /* The caller makes a copy, and passes its address. */
    struct argument address = place_in_words(used, type_integer(WORD, false));

    return address.kind == OPERAND_CONTEXT ? at_register(type, address.offset, 0) : missing;
}

/* The address for a large result goes in x8, so it moves no argument. */
struct arguments registers_place_arguments(struct arena *arena,
                                           const struct debug_function *function)
{
    const struct signature *signature = &function->signature;
    struct argument *items = arena_alloc(arena, signature->count * sizeof(*items));
    struct placement used = {0};

    for (size_t i = 0; i < signature->count; i++) {
        items[i] = place(&used, signature->parameters[i].type, &function->passing[i]);
        items[i].name = signature->parameters[i].name;
    }
    return (struct arguments){items, signature->count};
}
