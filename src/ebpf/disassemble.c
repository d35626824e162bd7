/* Machine code as text, in the notation of the verifier's log. */
#include "ebpf/code.h"

#include <inttypes.h>

#define HELPER_NAME(name, ...) [BPF_FUNC_##name] = #name
static const char *const helper_names[] = {__BPF_FUNC_MAPPER(HELPER_NAME)};

static const char *const operators[16] = {
    [BPF_ADD >> 4] = "+=", [BPF_SUB >> 4] = "-=", [BPF_MUL >> 4] = "*=",  [BPF_DIV >> 4] = "/=",
    [BPF_OR >> 4] = "|=",  [BPF_AND >> 4] = "&=", [BPF_LSH >> 4] = "<<=", [BPF_RSH >> 4] = ">>=",
    [BPF_MOD >> 4] = "%=", [BPF_XOR >> 4] = "^=", [BPF_MOV >> 4] = "=",   [BPF_ARSH >> 4] = "s>>=",
};

static const char *const comparisons[16] = {
    [BPF_JEQ >> 4] = "==",   [BPF_JNE >> 4] = "!=",   [BPF_JGT >> 4] = ">",
    [BPF_JGE >> 4] = ">=",   [BPF_JLT >> 4] = "<",    [BPF_JLE >> 4] = "<=",
    [BPF_JSGT >> 4] = "s>",  [BPF_JSGE >> 4] = "s>=", [BPF_JSLT >> 4] = "s<",
    [BPF_JSLE >> 4] = "s<=", [BPF_JSET >> 4] = "&",
};

static void print_operation(const struct bpf_insn *instruction, char width,
                            const char *const *symbols, struct buffer *out)
{
    const char *symbol = symbols[BPF_OP(instruction->code) >> 4];

    buffer_printf(out, "%c%d %s ", width, instruction->dst_reg, symbol ? symbol : "?");
    if (BPF_SRC(instruction->code) == BPF_X)
        buffer_printf(out, "%c%d", width, instruction->src_reg);
    else
        buffer_printf(out, "%d", instruction->imm);
}

static void print_arithmetic(const struct bpf_insn *instruction, struct buffer *out)
{
    int to = instruction->dst_reg;

    if (BPF_OP(instruction->code) == BPF_NEG)
        buffer_printf(out, "r%d = -r%d", to, to);
    else if (BPF_OP(instruction->code) == BPF_END)
        buffer_printf(out, "r%d = %s%d r%d", to,
                      BPF_SRC(instruction->code) == BPF_TO_BE ? "be" : "le", instruction->imm, to);
    else
        print_operation(instruction, BPF_CLASS(instruction->code) == BPF_ALU ? 'w' : 'r', operators,
                        out);
}

static void print_call(const struct ebpf_code *code, size_t at, struct buffer *out)
{
    const struct bpf_insn *call = &code->instructions[at];

    buffer_append_string(out, "call ");
    for (size_t i = 0; call->src_reg == BPF_PSEUDO_CALL && i < code->library_call_count; i++)
        if (code->library_calls[i].instruction == at)
            buffer_append_string(out, code->library_calls[i].name);
    if (call->src_reg == BPF_PSEUDO_KFUNC_CALL)
        buffer_printf(out, "kernel function #%d", call->imm);
    else if (call->src_reg == 0)
        buffer_printf(out, "bpf_%s#%d",
                      (size_t)call->imm < COUNT_OF(helper_names) ? helper_names[call->imm] : "",
                      call->imm);
}

static void print_jump(const struct ebpf_code *code, size_t at, struct buffer *out)
{
    const struct bpf_insn *jump = &code->instructions[at];

    if (BPF_OP(jump->code) == BPF_CALL) {
        print_call(code, at, out);
    } else if (BPF_OP(jump->code) == BPF_EXIT) {
        buffer_append_string(out, "exit");
    } else {
        if (BPF_OP(jump->code) != BPF_JA) {
            buffer_append_string(out, "if ");
            print_operation(jump, 'r', comparisons, out);
            buffer_append_byte(out, ' ');
        }
        buffer_printf(out, "goto %zu", at + 1 + jump->off);
    }
}

static void print_wide(const struct bpf_insn *halves, size_t at, struct buffer *out)
{
    buffer_printf(out, "r%d = ", halves->dst_reg);
    if (halves->src_reg == BPF_PSEUDO_MAP_FD)
        buffer_printf(out, "map%d", halves->imm);
    else if (halves->src_reg == BPF_PSEUDO_MAP_VALUE)
        buffer_printf(out, "&map%d[%d]", halves->imm, halves[1].imm);
    else if (halves->src_reg == BPF_PSEUDO_FUNC)
        buffer_printf(out, "function at %zu", at + 1 + halves->imm);
    else
        buffer_printf(out, "%#" PRIx64, (uint64_t)halves[1].imm << 32 | (uint32_t)halves->imm);
}

static void print_access(const struct bpf_insn *access, struct buffer *out)
{
    static const int bits[] = {
        [BPF_B >> 3] = 8, [BPF_H >> 3] = 16, [BPF_W >> 3] = 32, [BPF_DW >> 3] = 64};
    bool is_load = BPF_CLASS(access->code) == BPF_LDX;
    SCOPED_FREE char *place = xasprintf("*(u%d *)(r%d %+d)", bits[BPF_SIZE(access->code) >> 3],
                                        is_load ? access->src_reg : access->dst_reg, access->off);

    if (is_load)
        buffer_printf(out, "r%d = %s", access->dst_reg, place);
    else if (BPF_CLASS(access->code) == BPF_ST)
        buffer_printf(out, "%s = %d", place, access->imm);
    else if (BPF_MODE(access->code) == BPF_MEM)
        buffer_printf(out, "%s = r%d", place, access->src_reg);
    else if (access->imm == BPF_XCHG)
        buffer_printf(out, "r%d = xchg(%s, r%d)", access->src_reg, place, access->src_reg);
    else
        buffer_printf(out, "lock %s += r%d", place, access->src_reg);
}

void ebpf_disassemble(const struct ebpf_code *code, struct buffer *out)
{
    size_t function = 0;

    for (size_t at = 0; at < code->count; at++) {
        const struct bpf_insn *instruction = &code->instructions[at];
        int class = BPF_CLASS(instruction->code);

        if (function < code->function_count && code->functions[function].start == at)
            buffer_printf(out, "%s:\n", code->functions[function++].name);
        buffer_printf(out, "%6zu: ", at);
        if (class == BPF_ALU || class == BPF_ALU64)
            print_arithmetic(instruction, out);
        else if (class == BPF_JMP)
            print_jump(code, at, out);
        else if (class == BPF_LD)
            print_wide(instruction, at++, out);
        else
            print_access(instruction, out);
        buffer_append_byte(out, '\n');
    }
}
