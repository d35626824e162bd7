#include "unwind/cfi.h"

/* DWARF 5, sections 7.24 and 7.7.1. */
enum instruction {
    CFA_NOP = 0x00,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEF_CFA = 0x0c,
    CFA_DEF_CFA_REGISTER = 0x0d,
    CFA_DEF_CFA_OFFSET = 0x0e,
    CFA_DEF_CFA_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_DEF_CFA_SF = 0x12,
    CFA_DEF_CFA_OFFSET_SF = 0x13,
    CFA_VAL_OFFSET = 0x14,
    CFA_VAL_OFFSET_SF = 0x15,
    CFA_VAL_EXPRESSION = 0x16,
    CFA_AARCH64_NEGATE_RA_STATE_WITH_PC = 0x2c,
    CFA_AARCH64_NEGATE_RA_STATE = 0x2d,
    CFA_GNU_ARGS_SIZE = 0x2e,
    /* These hold an operand in their low six bits. */
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
};

enum operation {
    OP_DEREF = 0x06,
    OP_AND = 0x1a,
    OP_MUL = 0x1e,
    OP_PLUS = 0x22,
    OP_PLUS_UCONST = 0x23,
    OP_SHL = 0x24,
    OP_GE = 0x2a,
    OP_LIT0 = 0x30,
    OP_BREG0 = 0x70,
};

enum {
    REMEMBER_LIMIT = 16
};

struct row {
    struct unwind_rule rule;
    int32_t far_slots[SAVED_COUNT]; /* offsets from the CFA that do not fit the rule, or 0 */
    bool is_root;
};

struct machine {
    const struct frame_entry *entry;
    uint64_t address;
    struct row row;
    struct row initial;
    struct row remembered[REMEMBER_LIMIT];
    size_t remembered_count;
    rule_sink *sink;
    void *context;
};

static void emit(const struct machine *machine)
{
    struct unwind_rule rule = machine->row.rule;

    for (enum saved_register i = 0; i < SAVED_COUNT; i++)
        if (machine->row.far_slots[i] && rule.kind == RULE_PLAIN)
            rule.saved[i] =
                location_in_frame(machine->row.far_slots[i], rule.cfa_register, rule.cfa_offset);
    if (ARCH_HAS_LINK_REGISTER && rule.saved[SAVED_PC].kind == LOCATION_SAME &&
        machine->entry->return_register < ARCH_REGISTER_COUNT)
        rule.saved[SAVED_PC] = (struct saved_location){
            .kind = LOCATION_IN_REGISTER, .base = (uint8_t)machine->entry->return_register};
    /* glibc's lazy binder on aarch64 leaves out of its CFA the two words that the PLT pushed. */
    if (ARCH_HAS_LINK_REGISTER && rule.saved[SAVED_PC].kind == LOCATION_AT_CFA &&
        rule.saved[SAVED_PC].offset == ARCH_WORD && rule.saved[SAVED_SP].kind == LOCATION_SAME)
        rule.saved[SAVED_SP].offset = 2 * ARCH_WORD;
    if (machine->row.is_root)
        rule = (struct unwind_rule){.kind = RULE_ROOT};
    else if (rule.kind == RULE_UNSUPPORTED || rule.saved[SAVED_PC].kind == LOCATION_SAME)
        rule = (struct unwind_rule){.kind = RULE_UNSUPPORTED};
    machine->sink(machine->context, machine->address, &rule);
}

static void advance(struct machine *machine, uint64_t delta)
{
    uint64_t distance = delta * machine->entry->code_alignment;
    uint64_t left = machine->entry->end - machine->address;

    if (distance && left)
        emit(machine);
    machine->address += distance < left ? distance : left;
}

/* Which of the followed registers this is, or SAVED_COUNT. */
static enum saved_register saved_index(const struct machine *machine, uint64_t number)
{
    if (number == machine->entry->return_register)
        return SAVED_PC;
    if (number == ARCH_SP)
        return SAVED_SP;
    if (number == ARCH_FP)
        return SAVED_FP;
    return number == ARCH_SPARE ? SAVED_SPARE : SAVED_COUNT;
}

static void save(struct machine *machine, uint64_t number, enum location_kind kind, uint64_t base,
                 int64_t offset)
{
    enum saved_register index = saved_index(machine, number);
    struct saved_location location = {(uint8_t)kind, (uint8_t)base, (int16_t)offset};
    bool is_far = kind == LOCATION_AT_CFA && offset != location.offset && offset == (int32_t)offset;

    if (base >= ARCH_REGISTER_COUNT || offset != location.offset)
        location = (struct saved_location){.kind = LOCATION_UNKNOWN};
    if (index == SAVED_COUNT)
        return;
    machine->row.rule.saved[index] = location;
    machine->row.far_slots[index] = is_far ? (int32_t)offset : 0;
    if (index == SAVED_PC)
        machine->row.is_root = false;
}

static void restore(struct machine *machine, uint64_t number)
{
    enum saved_register index = saved_index(machine, number);

    if (index != SAVED_COUNT) {
        struct saved_location initial = machine->initial.rule.saved[index];

        save(machine, number, initial.kind, initial.base, initial.offset);
    }
}

static void define_cfa(struct unwind_rule *rule, uint64_t number, int64_t offset)
{
    bool fits = number < ARCH_REGISTER_COUNT && offset == (int32_t)offset;

    rule->kind = fits ? RULE_PLAIN : RULE_UNSUPPORTED;
    rule->cfa_register = number < UINT8_MAX ? (uint8_t)number : UINT8_MAX;
    rule->cfa_offset = (int32_t)offset;
    rule->cfa_index = 0;
    rule->cfa_addend = 0;
}

static bool accept_operation(struct reader *expression, unsigned operation)
{
    return reader_left(expression) && *expression->at == operation && reader_bytes(expression, 1);
}

static bool accept_register(struct reader *expression, uint64_t *number, int64_t *offset)
{
    if (!reader_left(expression) || *expression->at < OP_BREG0 || *expression->at >= OP_BREG0 + 32)
        return false;
    *number = reader_u8(expression) - (unsigned)OP_BREG0;
    *offset = reader_sleb(expression);
    return true;
}

/* The rest of "sp + 8 + ((pc & 15) >= N) << 3", as linkers describe a PLT. */
static bool reduce_plt(struct reader *expression, struct unwind_rule *rule)
{
    if (!accept_operation(expression, OP_LIT0 + 15) || !accept_operation(expression, OP_AND))
        return false;
    rule->kind = RULE_PLT;
    rule->cfa_addend = reader_u8(expression) - OP_LIT0;
    return accept_operation(expression, OP_GE) && accept_operation(expression, OP_LIT0 + 3) &&
           accept_operation(expression, OP_SHL) && accept_operation(expression, OP_PLUS);
}

/* Recognises the few shapes that compilers, linkers and OpenSSL's assembly emit. */
static bool reduce_cfa_expression(const struct machine *machine, struct reader *expression,
                                  struct unwind_rule *rule)
{
    uint64_t number;
    int64_t offset;

    if (!accept_register(expression, &number, &offset))
        return false;
    define_cfa(rule, number, offset);
    if (rule->kind == RULE_UNSUPPORTED)
        return false;
    if (accept_register(expression, &number, &offset)) {
        if (number == machine->entry->return_register)
            return offset == 0 && reduce_plt(expression, rule);
        if (number >= ARCH_REGISTER_COUNT || offset != 0 ||
            !accept_operation(expression, OP_LIT0 + ARCH_WORD) ||
            !accept_operation(expression, OP_MUL) || !accept_operation(expression, OP_PLUS))
            return false;
        rule->cfa_index = (uint8_t)(number + 1);
    }
    if (!accept_operation(expression, OP_DEREF))
        return !rule->cfa_index;
    rule->kind = RULE_INDIRECT;
    if (accept_operation(expression, OP_PLUS_UCONST))
        rule->cfa_addend = (int32_t)reader_uleb(expression);
    return true;
}

static void define_cfa_by_expression(struct machine *machine, struct reader *code)
{
    struct reader expression = reader_slice(code, reader_uleb(code));

    if (!reduce_cfa_expression(machine, &expression, &machine->row.rule) ||
        reader_left(&expression) || expression.failed)
        machine->row.rule.kind = RULE_UNSUPPORTED;
}

static void save_by_expression(struct machine *machine, struct reader *code,
                               enum location_kind kind)
{
    uint64_t number = reader_uleb(code);
    struct reader expression = reader_slice(code, reader_uleb(code));
    uint64_t base;
    int64_t offset;

    if (accept_register(&expression, &base, &offset) && !reader_left(&expression))
        save(machine, number, kind, base, offset);
    else
        save(machine, number, LOCATION_UNKNOWN, 0, 0);
}

static int64_t read_scaled(const struct machine *machine, struct reader *code, bool is_signed)
{
    return (int64_t)(reader_leb(code, is_signed) * (uint64_t)machine->entry->data_alignment);
}

/* The instructions whose first operand is a register. */
static bool execute_on_register(struct machine *machine, struct reader *code, uint8_t instruction,
                                uint64_t number)
{
    struct unwind_rule *rule = &machine->row.rule;

    switch (instruction) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        save(machine, number, LOCATION_AT_CFA, 0,
             read_scaled(machine, code, instruction == CFA_OFFSET_EXTENDED_SF));
        return true;
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF: {
        bool is_cfa = reader_uleb(code) == 0 && number == ARCH_SP;

        save(machine, number, is_cfa ? LOCATION_SAME : LOCATION_UNKNOWN, 0, 0);
        return true;
    }
    case CFA_RESTORE_EXTENDED:
        restore(machine, number);
        return true;
    case CFA_UNDEFINED:
        save(machine, number, LOCATION_UNKNOWN, 0, 0);
        machine->row.is_root |= number == machine->entry->return_register;
        return true;
    case CFA_SAME_VALUE:
        save(machine, number, LOCATION_SAME, 0, 0);
        return true;
    case CFA_REGISTER:
        save(machine, number, LOCATION_IN_REGISTER, reader_uleb(code), 0);
        return true;
    case CFA_DEF_CFA:
        define_cfa(rule, number, (int64_t)reader_uleb(code));
        return true;
    case CFA_DEF_CFA_SF:
        define_cfa(rule, number, read_scaled(machine, code, true));
        return true;
    case CFA_DEF_CFA_REGISTER:
        define_cfa(rule, number, rule->cfa_offset);
        return true;
    default:
        return false;
    }
}

static bool execute(struct machine *machine, struct reader *code)
{
    struct unwind_rule *rule = &machine->row.rule;
    uint8_t byte = reader_u8(code);
    uint8_t operand = byte & 0x3f;

    switch (byte & 0xc0 ? byte & 0xc0 : byte) {
    case CFA_NOP:
    /* Every return address is stripped, signed or not. */
    case CFA_AARCH64_NEGATE_RA_STATE:
    case CFA_AARCH64_NEGATE_RA_STATE_WITH_PC:
        return true;
    case CFA_ADVANCE_LOC:
        advance(machine, operand);
        return true;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        advance(machine, reader_uint(code, (size_t)1 << (byte - CFA_ADVANCE_LOC1)));
        return true;
    case CFA_OFFSET:
        return execute_on_register(machine, code, CFA_OFFSET_EXTENDED, operand);
    case CFA_RESTORE:
        return execute_on_register(machine, code, CFA_RESTORE_EXTENDED, operand);
    case CFA_REMEMBER_STATE:
        if (machine->remembered_count == REMEMBER_LIMIT)
            return false;
        machine->remembered[machine->remembered_count++] = machine->row;
        return true;
    case CFA_RESTORE_STATE:
        if (machine->remembered_count == 0)
            return false;
        machine->row = machine->remembered[--machine->remembered_count];
        return true;
    case CFA_DEF_CFA_OFFSET:
        define_cfa(rule, rule->cfa_register, (int64_t)reader_uleb(code));
        return true;
    case CFA_DEF_CFA_OFFSET_SF:
        define_cfa(rule, rule->cfa_register, read_scaled(machine, code, true));
        return true;
    case CFA_DEF_CFA_EXPRESSION:
        define_cfa_by_expression(machine, code);
        return true;
    case CFA_EXPRESSION:
        save_by_expression(machine, code, LOCATION_AT_REGISTER);
        return true;
    case CFA_VAL_EXPRESSION:
        save_by_expression(machine, code, LOCATION_IN_REGISTER);
        return true;
    case CFA_GNU_ARGS_SIZE:
        reader_uleb(code);
        return true;
    default:
        return execute_on_register(machine, code, byte, reader_uleb(code));
    }
}

static bool run(struct machine *machine, struct reader code)
{
    while (reader_left(&code))
        if (!execute(machine, &code))
            return false;
    return !code.failed;
}

void cfi_compile(const struct frame_entry *entry, rule_sink *sink, void *context)
{
    if (entry->is_signal_frame) {
        sink(context, entry->start, &(struct unwind_rule){.kind = RULE_SIGNAL});
        return;
    }

    struct machine machine = {
        .entry = entry,
        .address = entry->start,
        .row.rule = {.kind = RULE_UNSUPPORTED, .cfa_register = UINT8_MAX},
        .sink = sink,
        .context = context,
    };
    bool is_valid = run(&machine, entry->initial_instructions);

    machine.initial = machine.row;
    if (!is_valid || !run(&machine, entry->instructions))
        machine.row = (struct row){.rule.kind = RULE_UNSUPPORTED};
    if (machine.address < entry->end)
        emit(&machine);
}
