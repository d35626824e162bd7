#include "arch/code.h"

#include "arch/registers.h"
#include "arch/x86_64_decode.h"
#include "base/map.h"
#include "base/vector.h"

enum {
    INSTRUCTION_LIMIT = 4096,
    /* How far past the entry point its code may reach. */
    ENTRY_CODE_SIZE = 128,
    UNKNOWN = 0xff
};

#define MATCHES(code, address, literal) matches(code, address, literal, sizeof(literal) - 1)

static bool matches(const struct code *code, uint64_t address, const char *bytes, size_t size)
{
    uint64_t at = address - code->address;

    return at <= code->size && size <= code->size - at &&
           memcmp(code->bytes + at, bytes, size) == 0;
}

static struct reader reader_at(const struct code *code, uint64_t address)
{
    struct reader reader = reader_of(code->bytes, code->size, false);

    reader_seek(&reader, address - code->address);
    return reader;
}

/* A number as an offset from what a register held where the search began. */
struct value {
    uint8_t base; /* RSP, RBP or UNKNOWN */
    int64_t offset;
};

/* Where a register gets the caller's value back from. */
struct restore {
    bool is_current; /* it was pushed on this path, so it holds that value now */
    struct value slot;
};

/* One way through the code. */
struct path {
    uint64_t pc;
    struct value sp;
    struct value fp;
    struct restore fp_restore;
    struct restore spare_restore;
    bool follows_call;
};

enum path_state {
    GOES_ON,
    BRANCHES,
    DEAD_END,
    RETURNS,
    JUMPS_AWAY
};

static struct value value_of(const struct path *path, int reg, int64_t offset)
{
    struct value value = reg == X86_RSP ? path->sp : path->fp;

    if (reg != X86_RSP && reg != X86_RBP)
        value.base = UNKNOWN;
    value.offset += offset;
    return value;
}

static void assign(struct path *path, int reg, struct value value)
{
    if (reg == X86_RSP)
        path->sp = value;
    else if (reg == X86_RBP)
        path->fp = value;
}

static struct restore *restore_of(struct path *path, int reg)
{
    if (reg == X86_RBP)
        return &path->fp_restore;
    return reg == X86_RBX ? &path->spare_restore : NULL;
}

static void store(struct path *path, int reg)
{
    struct restore *restore = restore_of(path, reg);

    if (restore)
        restore->is_current = true;
}

static void load(struct path *path, int reg, struct value slot)
{
    struct restore *restore = restore_of(path, reg);

    if (restore && slot.base != UNKNOWN)
        restore->slot = slot;
    assign(path, reg, (struct value){.base = UNKNOWN});
}

static void pop(struct path *path, int reg)
{
    struct value slot = path->sp;

    path->sp.offset += ARCH_WORD;
    load(path, reg, slot);
}

static void apply_arithmetic(struct path *path, const struct x86_instruction *in)
{
    enum {
        ADD = 0,
        SUBTRACT = 5,
        COMPARE = 7
    };
    const struct value unknown = {.base = UNKNOWN};
    bool has_immediate = in->opcode >= 0x81;
    unsigned operation = (has_immediate ? (unsigned)in->reg : in->opcode >> 3) & 7;

    if (operation == COMPARE)
        return;
    if (has_immediate && (operation == ADD || operation == SUBTRACT))
        assign(path, in->direct,
               value_of(path, in->direct, operation == ADD ? in->immediate : -in->immediate));
    else
        assign(path, !has_immediate && in->opcode & 2 ? in->reg : in->direct, unknown);
}

static void apply_to_stack(struct path *path, const struct x86_instruction *in)
{
    unsigned opcode = in->opcode;
    int in_opcode = (int)((opcode & 7) | (in->rex & 1) << 3);

    if (opcode >= 0x50 && opcode <= 0x57) {
        store(path, in_opcode);
        path->sp.offset -= ARCH_WORD;
    } else if (opcode >= 0x58 && opcode <= 0x5f) {
        pop(path, in_opcode);
    } else if (opcode == 0x68 || opcode == 0x6a || opcode == 0x9c ||
               (opcode == 0xff && in->reg == 6)) {
        path->sp.offset -= ARCH_WORD;
    } else if (opcode == 0x8f || opcode == 0x9d) {
        pop(path, X86_NO_REGISTER);
    } else if (opcode == 0xc9) { /* leave */
        path->sp = path->fp;
        pop(path, X86_RBP);
    } else if (opcode == 0x8d) { /* lea */
        assign(path, in->reg, value_of(path, in->base, in->displacement));
    } else if (opcode == 0x89) { /* mov from a register */
        assign(path, in->direct, value_of(path, in->reg, 0));
    } else if (opcode == 0x8b && in->direct != X86_NO_REGISTER) {
        assign(path, in->reg, value_of(path, in->direct, 0));
    } else if (opcode == 0x8b) {
        load(path, in->reg, value_of(path, in->base, in->displacement));
    } else if (opcode == 0x81 || opcode == 0x83 || (opcode < 0x40 && (opcode & 5) == 1)) {
        apply_arithmetic(path, in);
    }
}

static bool is_padding(const struct x86_instruction *in)
{
    return in->opcode == 0x90 || in->opcode == 0x0f1f || in->opcode == 0x0f1e;
}

static enum path_state advance(const struct code *code, struct path *path, uint64_t *branch)
{
    struct reader reader = reader_at(code, path->pc);
    struct x86_instruction in;
    uint64_t start = path->pc;

    /* Padding after a call means that it does not return, and that another function follows. */
    if (!x86_decode(&reader, &in) || (path->follows_call && is_padding(&in)) || in.opcode == 0xcc ||
        in.opcode == 0xf4 || in.opcode == 0x0f0b)
        return DEAD_END;
    path->pc = code->address + reader_position(&reader);
    path->follows_call = in.opcode == 0xe8 || (in.opcode == 0xff && in.reg == 2);
    *branch = path->pc + (uint64_t)in.immediate;
    if (in.opcode == 0xc3)
        return RETURNS;
    if (in.opcode >> 4 == 0x7 || in.opcode >> 4 == 0xf8 || (in.opcode >= 0xe0 && in.opcode <= 0xe3))
        return BRANCHES;
    if (in.opcode == 0xe9 || in.opcode == 0xeb) {
        path->pc = *branch;
        return path->pc - code->address < code->size ? GOES_ON : JUMPS_AWAY;
    }
    if (in.opcode == 0xff && in.reg == 4) {
        /* The head of a PLT enters the dynamic linker with two words above the return address. */
        if (in.base == X86_RIP && MATCHES(code, start - 6, "\xff\x35"))
            path->sp.offset += 2 * (int64_t)ARCH_WORD;
        return JUMPS_AWAY;
    }
    apply_to_stack(path, &in);
    return GOES_ON;
}

static int32_t slot_of(const struct restore *restore, struct value caller_sp)
{
    if (restore->is_current || restore->slot.base != caller_sp.base)
        return FRAME_SHAPE_NOT_SAVED;
    return (int32_t)(restore->slot.offset - caller_sp.offset);
}

static bool shape_at_return(const struct path *path, struct frame_shape *shape)
{
    struct value caller_sp = value_of(path, X86_RSP, ARCH_WORD);

    if (caller_sp.base == UNKNOWN || caller_sp.offset < ARCH_WORD || caller_sp.offset > INT32_MAX)
        return false;
    *shape = (struct frame_shape){
        .base_register = caller_sp.base,
        .offset = (int32_t)caller_sp.offset,
        .return_address_slot = -ARCH_WORD,
        .fp_slot = slot_of(&path->fp_restore, caller_sp),
        .spare_slot = slot_of(&path->spare_restore, caller_sp),
    };
    return true;
}

uint64_t code_with_mode(const struct code *code, uint64_t pc)
{
    (void)code;
    return pc;
}

bool code_infer_frame(const struct code *code, uint64_t pc, bool is_return_address,
                      struct frame_shape *shape)
{
    const struct restore not_restored = {.slot.base = UNKNOWN};
    SCOPED_VECTOR(struct path) paths = {0};
    SCOPED_MAP(visited);
    bool has_shape = false;

    (void)is_return_address;
    VECTOR_PUSH(&paths, (struct path){pc, {RSP, 0}, {RBP, 0}, not_restored, not_restored, false});
    while (paths.count && visited.count < INSTRUCTION_LIMIT) {
        struct path *path = &VECTOR_LAST(&paths);
        bool is_new = path->pc - code->address < code->size &&
                      map_insert(&visited, path->pc - code->address)->number++ == 0;
        uint64_t branch = 0;
        enum path_state state = is_new ? advance(code, path, &branch) : DEAD_END;

        if (state == RETURNS && shape_at_return(path, shape))
            return true;
        /* Probably a tail call, but it may be a jump table: keep looking for a return. */
        if (state == JUMPS_AWAY && !has_shape)
            has_shape = shape_at_return(path, shape);
        if (state == BRANCHES) {
            struct path falls_through = *path;

            path->pc = branch;
            VECTOR_PUSH(&paths, falls_through);
        } else if (state != GOES_ON) {
            paths.count--;
        }
    }
    return has_shape;
}

static bool is_entry_point(const struct code *code, uint64_t pc)
{
    if (MATCHES(code, pc, "\xf3\x0f\x1e\xfa")) /* endbr64 */
        pc += 4;
    /* mov %rsp,%rdi, or the clearing of the frame pointer. */
    return MATCHES(code, pc, "\x48\x89\xe7") || MATCHES(code, pc, "\x31\xed") ||
           MATCHES(code, pc, "\x48\x31\xed");
}

uint64_t code_entry_size(const struct code *code, uint64_t pc)
{
    return is_entry_point(code, pc) ? ENTRY_CODE_SIZE : 0;
}

bool code_is_signal_return(const struct code *code, uint64_t pc)
{
    static const char stub[] = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"; /* mov $15,%rax; syscall */

    return MATCHES(code, pc, stub) || MATCHES(code, pc - 7, stub) || MATCHES(code, pc - 9, stub);
}

bool code_is_at_clone(const struct code *code, uint64_t pc)
{
    for (uint64_t call = pc - 12; call != pc + 1; call++) {
        if (!MATCHES(code, call, "\x0f\x05"))
            continue;
        /* mov $56,%eax or mov $435,%eax, shortly before. */
        for (uint64_t number = call - 32; number != call; number++)
            if (MATCHES(code, number, "\xb8\x38\x00\x00\x00") ||
                MATCHES(code, number, "\xb8\xb3\x01\x00\x00"))
                return true;
    }
    return false;
}

/* The C libraries mark it in their tables. */
bool code_is_thread_start(const struct code *code, uint64_t pc)
{
    (void)code;
    (void)pc;
    return false;
}

bool code_follows_call(const struct code *code, uint64_t pc, uint64_t *target)
{
    static const uint8_t lengths[] = {5, 2, 3, 4, 6, 7};

    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        struct reader reader = reader_at(code, pc - lengths[i]);
        struct x86_instruction in;

        if (!x86_decode(&reader, &in) || code->address + reader_position(&reader) != pc)
            continue;
        *target = in.opcode == 0xe8 ? pc + (uint64_t)in.immediate : 0;
        if (in.opcode == 0xe8 || (in.opcode == 0xff && in.reg == 2))
            return true;
    }
    return false;
}

bool code_jumps_into(const struct code *code, uint64_t start, uint64_t end)
{
    struct reader reader = reader_at(code, code->address);
    struct x86_instruction in;

    while (x86_decode(&reader, &in)) {
        uint64_t target = code->address + reader_position(&reader) + (uint64_t)in.immediate;
        bool is_jump = in.opcode == 0xe9 || in.opcode == 0xeb || in.opcode >> 4 == 0x7 ||
                       in.opcode >> 4 == 0xf8;

        if (is_jump && target >= start && target < end)
            return true;
    }
    return false;
}

bool code_exits_with_result(const struct code *code, uint64_t pc)
{
    (void)code;
    (void)pc;
    return false;
}
