/* The table says how far the stack pointer has moved at each instruction, but neither where the
 * frame pointer is saved nor where the runtime's assembly changes stacks. The code shows both. */
#include "unwind/go_rules.h"

#include "arch/x86_64_decode.h"
#include "base/text.h"

enum {
    PROLOGUE_SIZE = 96,
    SWITCHER_SIZE = 1024, /* those that change stacks are shorter */
    X86_RDI = 7,
    X86_ARITHMETIC = 0x83,
    X86_AND = 4,
    X86_PUSH_RBP = 0x55,
    X86_STORE = 0x89,
    X86_LOAD = 0x8b,
};

enum role {
    ROLE_ORDINARY,
    ROLE_ROOT,
    ROLE_SIGNAL_RETURN,
    ROLE_INTERRUPTION,
    ROLE_SCHEDULER,
    /* These change stacks. */
    ROLE_LEAVES_GOROUTINE,
    ROLE_CLONE,
    ROLE_SYSTEM_STACK,
    ROLE_MORE_STACK,
    ROLE_CALLS_C,
};

static const struct {
    const char *name;
    enum role role;
} roles[] = {
    {"runtime.goexit", ROLE_ROOT},
    {"runtime.mstart", ROLE_ROOT},
    {"runtime.rt0_go", ROLE_ROOT},
    {"_rt0_amd64", ROLE_ROOT},
    {"_rt0_amd64_linux", ROLE_ROOT},
    {"_rt0_arm64_linux", ROLE_ROOT},
    {"runtime.sigreturn", ROLE_SIGNAL_RETURN},
    {"runtime.sigreturn__sigaction", ROLE_SIGNAL_RETURN},
    {"runtime.asyncPreempt", ROLE_INTERRUPTION},
    {"runtime.sigpanic", ROLE_INTERRUPTION},
    {"runtime.sigpanic0", ROLE_INTERRUPTION},
    {"runtime.schedule", ROLE_SCHEDULER},
    {"runtime.mcall", ROLE_LEAVES_GOROUTINE},
    {"runtime.clone", ROLE_CLONE},
    {"runtime.systemstack", ROLE_SYSTEM_STACK},
    {"runtime.morestack", ROLE_MORE_STACK},
    {"runtime.asmcgocall", ROLE_CALLS_C},
};

/* What is known of one function. Each address is just past an instruction, or 0 for none. */
struct outline {
    struct go_function function;
    enum role role;
    bool is_of_runtime; /* whose assembly leaves the frame pointer alone */
    uint64_t fp_saved;
    int64_t fp_slot;   /* from the CFA */
    uint64_t switched; /* from here on, the stack pointer is not what the table says */
    int32_t goroutine_slot;
};

static void find_role(struct go_table *table, struct outline *outline)
{
    SCOPED_BUFFER(text);

    go_table_name(table, &outline->function, &text);

    const char *name = buffer_string(&text);

    outline->is_of_runtime = text_starts_with(name, "runtime.") || strcmp(name, "time.now") == 0;
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        if (strcmp(name, roles[i].name) == 0)
            outline->role = roles[i].role;
}

static bool is_store_on_stack(const struct x86_instruction *instruction, int number)
{
    return instruction->opcode == X86_STORE && instruction->reg == number &&
           instruction->base == X86_RSP;
}

static bool replaces_sp(const struct x86_instruction *instruction)
{
    if (instruction->opcode == X86_LOAD)
        return instruction->reg == X86_RSP;
    return instruction->direct == X86_RSP &&
           (instruction->opcode == X86_STORE ||
            (instruction->opcode == X86_ARITHMETIC && instruction->reg == X86_AND));
}

static void note_instruction(struct go_table *table, struct outline *outline,
                             const struct x86_instruction *instruction, uint64_t end)
{
    const struct go_function *function = &outline->function;
    bool is_push = instruction->opcode == X86_PUSH_RBP && !instruction->rex;
    int32_t size;

    if (!outline->fp_saved && !outline->switched &&
        (is_push || is_store_on_stack(instruction, X86_RBP)) &&
        go_table_value_at(table, function, function->frame_sizes, end, &size)) {
        outline->fp_saved = end;
        outline->fp_slot = (is_push ? 0 : instruction->displacement) - size - ARCH_WORD;
    }
    if (!outline->switched && replaces_sp(instruction))
        outline->switched = end;
    if (outline->switched && !outline->goroutine_slot && is_store_on_stack(instruction, X86_RDI))
        outline->goroutine_slot = (int32_t)instruction->displacement;
}

static void read_x86_code(struct go_table *table, const struct elf_file *file,
                          struct outline *outline)
{
    const struct go_function *function = &outline->function;
    uint64_t limit = function->may_switch_stacks ? SWITCHER_SIZE : PROLOGUE_SIZE;
    uint64_t size = function->next - function->start;
    struct x86_instruction instruction;
    SCOPED_BUFFER(bytes);
    uint64_t offset;

    if (!elf_file_offset_of(file, function->start, &offset) ||
        !elf_file_load(file, offset, size < limit ? size : limit, &bytes))
        return;
    for (struct reader code = reader_of(bytes.data, bytes.size, false);
         x86_decode(&code, &instruction);)
        note_instruction(table, outline, &instruction, function->start + reader_position(&code));
}

static struct unwind_rule plain_rule(const struct outline *outline, uint64_t address, int32_t size)
{
    struct unwind_rule rule = {.kind = RULE_PLAIN, .cfa_register = ARCH_SP, .cfa_offset = size};

    if (!ARCH_HAS_LINK_REGISTER) {
        rule.cfa_offset = (int32_t)((uint32_t)size + ARCH_WORD);
        rule.saved[SAVED_PC] = location_in_frame(-ARCH_WORD, ARCH_SP, rule.cfa_offset);
        if (size && outline->fp_saved && address >= outline->fp_saved)
            rule.saved[SAVED_FP] = location_in_frame(outline->fp_slot, ARCH_SP, rule.cfa_offset);
    } else if (size) {
        rule.saved[SAVED_PC] = location_in_frame(-(int64_t)size, ARCH_SP, size);
        rule.saved[SAVED_FP] = location_in_frame(-(int64_t)size - ARCH_WORD, ARCH_SP, size);
    } else {
        rule.saved[SAVED_PC] = (struct saved_location){LOCATION_IN_REGISTER, ARCH_LINK, 0};
    }
    return rule;
}

/* `plain` would hold, had the function stayed on its stack. */
static struct unwind_rule switched_rule(const struct outline *outline, struct unwind_rule plain)
{
    bool has_record = plain.saved[SAVED_FP].kind == LOCATION_AT_CFA &&
                      plain.saved[SAVED_FP].offset == -2 * ARCH_WORD;

    if (outline->role == ROLE_LEAVES_GOROUTINE || outline->role == ROLE_CLONE)
        return (struct unwind_rule){.kind = RULE_ROOT};
    if (ARCH_HAS_LINK_REGISTER)
        return (struct unwind_rule){.kind = RULE_UNSUPPORTED};
    if (outline->role == ROLE_MORE_STACK)
        return (struct unwind_rule){.kind = RULE_GO_MORE_STACK};
    if (outline->role == ROLE_CALLS_C)
        return (struct unwind_rule){.kind = RULE_GO_CALLS_C,
                                    .cfa_offset = plain.cfa_offset,
                                    .cfa_addend = outline->goroutine_slot,
                                    .saved[SAVED_FP] = plain.saved[SAVED_FP]};
    if (outline->role == ROLE_SYSTEM_STACK && !outline->fp_saved)
        return (struct unwind_rule){.kind = RULE_GO_SYSTEM_STACK};
    if (!outline->is_of_runtime || !has_record)
        return (struct unwind_rule){.kind = RULE_UNSUPPORTED};
    plain.kind = RULE_GO_SWITCHED;
    plain.cfa_register = ARCH_FP;
    plain.cfa_offset = 2 * ARCH_WORD;
    return plain;
}

static struct unwind_rule rule_at(const struct outline *outline, uint64_t address, int32_t size)
{
    struct unwind_rule rule = plain_rule(outline, address, size);

    if (outline->role == ROLE_ROOT)
        return (struct unwind_rule){.kind = RULE_ROOT};
    /* A function that has given up its frame is back on the stack that it was called on. */
    if (outline->switched && address >= outline->switched && (size || !outline->fp_saved))
        return switched_rule(outline, rule);
    if (outline->role == ROLE_INTERRUPTION && !ARCH_HAS_LINK_REGISTER)
        rule.kind = RULE_INTERRUPTION;
    else if (outline->role == ROLE_INTERRUPTION)
        rule.kind = RULE_UNSUPPORTED; /* Arm's has a second frame, which the table leaves out */
    else if (outline->role == ROLE_CLONE)
        rule.kind = RULE_CLONE;
    else if (outline->role == ROLE_SCHEDULER)
        rule.saved[SAVED_SPARE].kind = LOCATION_UNKNOWN; /* see `step_to_goroutine` */
    return rule;
}

static void give_rule(const struct outline *outline, uint64_t address, int32_t size,
                      rule_sink *sink, void *context)
{
    struct unwind_rule rule = rule_at(outline, address, size);

    sink(context, address, &rule);
}

static void compile_function(struct go_table *table, const struct outline *outline, rule_sink *sink,
                             void *context)
{
    const uint64_t turns[] = {outline->fp_saved, outline->switched};
    struct go_values sizes;
    uint64_t end = outline->function.start;

    /* A handler returns to its very start, which is looked up one byte earlier. */
    if (outline->role == ROLE_SIGNAL_RETURN) {
        sink(context, end - 1, &(struct unwind_rule){.kind = RULE_SIGNAL});
        return;
    }
    go_values_start(&sizes, table, &outline->function, outline->function.frame_sizes);
    while (go_values_next(&sizes) && sizes.value >= 0 && sizes.start < outline->function.next) {
        give_rule(outline, sizes.start, sizes.value, sink, context);
        for (size_t i = 0; i < COUNT_OF(turns); i++)
            if (turns[i] > sizes.start && turns[i] < sizes.end)
                give_rule(outline, turns[i], sizes.value, sink, context);
        end = sizes.end;
    }
    if (end < outline->function.next)
        sink(context, end, &(struct unwind_rule){.kind = RULE_NO_INFO});
}

void go_rules_compile(struct go_table *table, const struct elf_file *file, uint64_t start,
                      uint64_t end, rule_sink *sink, void *context)
{
    struct go_function function;

    for (; start <= end && go_table_find(table, start, &function); start = function.next) {
        struct outline outline = {.function = function};

        find_role(table, &outline);
        if (!ARCH_HAS_LINK_REGISTER)
            read_x86_code(table, file, &outline);
        else if (outline.role >= ROLE_LEAVES_GOROUTINE ||
                 (function.writes_sp && outline.role != ROLE_ROOT))
            outline.switched = function.start;
        compile_function(table, &outline, sink, context);
    }
}
