#include "probe/registers.h"

/* The words of struct pt_regs. */
/* clang-format off */
enum {
    R15, R14, R13, R12, BP, BX, R11, R10, R9, R8, AX, CX, DX, SI, DI, ORIG_AX, IP, CS, FLAGS, SP, SS,
    REGISTER_COUNT
};
/* clang-format on */

enum {
    WORD = 8,
    VECTOR_ARGUMENT_COUNT = 8
};

#define NUMBERED(n) [R##n] = {"r" #n, {"r" #n, "r" #n "d", "r" #n "w", "r" #n "b"}, NULL}

static const struct {
    const char *name;
    const char *parts[4]; /* of 8, 4, 2 and 1 bytes */
    const char *second_byte;
} REGISTERS[REGISTER_COUNT] = {
    [AX] = {"ax", {"rax", "eax", "ax", "al"}, "ah"},
    [BX] = {"bx", {"rbx", "ebx", "bx", "bl"}, "bh"},
    [CX] = {"cx", {"rcx", "ecx", "cx", "cl"}, "ch"},
    [DX] = {"dx", {"rdx", "edx", "dx", "dl"}, "dh"},
    [SI] = {"si", {"rsi", "esi", "si", "sil"}, NULL},
    [DI] = {"di", {"rdi", "edi", "di", "dil"}, NULL},
    [BP] = {"bp", {"rbp", "ebp", "bp", "bpl"}, NULL},
    [SP] = {"sp", {"rsp", "esp", "sp", "spl"}, NULL},
    [IP] = {"ip", {"rip", "eip"}, NULL},
    NUMBERED(8),
    NUMBERED(9),
    NUMBERED(10),
    NUMBERED(11),
    NUMBERED(12),
    NUMBERED(13),
    NUMBERED(14),
    NUMBERED(15),
    [ORIG_AX] = {"orig_ax", {"orig_rax"}, NULL},
    [FLAGS] = {"flags", {"eflags"}, NULL},
    [CS] = {.name = "cs"},
    [SS] = {.name = "ss"},
};

static const int32_t ARGUMENT_REGISTERS[] = {DI, SI, DX, CX, R8, R9};

static bool is(const char *name, const char *candidate)
{
    return candidate && strcmp(name, candidate) == 0;
}

bool registers_find(const char *name, int32_t *offset)
{
    for (int32_t i = 0; i < REGISTER_COUNT; i++) {
        *offset = i * WORD;
        if (is(name, REGISTERS[i].name) || is(name, REGISTERS[i].parts[0]))
            return true;
    }
    return false;
}

bool registers_find_part(const char *name, int32_t *offset, uint32_t *size)
{
    for (int32_t i = 0; i < REGISTER_COUNT; i++) {
        *offset = i * WORD;
        for (size_t part = 0; part < COUNT_OF(REGISTERS[i].parts); part++) {
            *size = WORD >> part;
            if (is(name, REGISTERS[i].parts[part]))
                return true;
        }
        ++*offset;
        if (is(name, REGISTERS[i].second_byte))
            return true;
    }
    return false;
}

unsigned registers_argument_count(void)
{
    return COUNT_OF(ARGUMENT_REGISTERS);
}

static struct argument in_register(const struct type *type, int32_t number)
{
    return (struct argument){.type = type, .kind = OPERAND_CONTEXT, .offset = number * WORD};
}

/* The return address comes first. */
static struct argument on_stack(const struct type *type, int64_t position)
{
    return (struct argument){
        .type = type, .kind = OPERAND_MEMORY, .offset = SP * WORD, .displacement = WORD + position};
}

struct argument registers_argument(struct arena *arena, unsigned number, enum address_space space)
{
    const struct type *word = type_of_word(arena, space);

    if (number < COUNT_OF(ARGUMENT_REGISTERS))
        return in_register(word, ARGUMENT_REGISTERS[number]);
    return on_stack(word, (int64_t)(number - COUNT_OF(ARGUMENT_REGISTERS)) * WORD);
}

struct argument registers_result(struct arena *arena, enum address_space space)
{
    return in_register(type_of_word(arena, space), AX);
}

struct placement {
    size_t integers;
    size_t vectors;
    int64_t stack;
};

static size_t count_words(const struct passing *passing, enum word_class class)
{
    return (size_t)(passing->words[0] == class) + (passing->words[1] == class);
}

static struct argument place(struct placement *used, const struct type *type,
                             const struct passing *passing)
{
    size_t integers = count_words(passing, WORD_INTEGER);
    size_t vectors = count_words(passing, WORD_FLOAT);

    if (passing->is_in_memory || used->integers + integers > COUNT_OF(ARGUMENT_REGISTERS) ||
        used->vectors + vectors > VECTOR_ARGUMENT_COUNT) {
        int64_t alignment = type->alignment > WORD ? type->alignment : WORD;
        int64_t position = (used->stack + alignment - 1) / alignment * alignment;

        used->stack = position + type->size;
        return on_stack(type, position);
    }
    used->integers += integers;
    used->vectors += vectors;
    if (integers == 2)
        return (struct argument){.type = type,
                                 .kind = OPERAND_PAIR,
                                 .offset = ARGUMENT_REGISTERS[used->integers - 2] * WORD,
                                 .index = ARGUMENT_REGISTERS[used->integers - 1] * WORD};
    if (integers != 1 || type->size > WORD)
        return (struct argument){.type = type, .kind = OPERAND_MISSING};
    return in_register(type, ARGUMENT_REGISTERS[used->integers - 1]);
}

struct arguments registers_place_arguments(struct arena *arena,
                                           const struct debug_function *function)
{
    const struct signature *signature = &function->signature;
    const struct passing *result = &function->result_passing;
    struct argument *items = arena_alloc(arena, signature->count * sizeof(*items));
    struct placement used = {.integers = result->is_in_memory && !result->is_long_double};

    for (size_t i = 0; i < signature->count; i++) {
        items[i] = place(&used, signature->parameters[i].type, &function->passing[i]);
        items[i].name = signature->parameters[i].name;
    }
    return (struct arguments){items, signature->count};
}
