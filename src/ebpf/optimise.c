/* The passes between the builder and the register allocator.
 *
 * The verifier learns bounds for the very register that a branch compares. So a copy is replaced by
 * its source in all of its uses or in none: otherwise one could be checked and the other used. */
#include "ebpf/liveness.h"

enum {
    ROUND_COUNT = 3,
    THREADING_HOP_LIMIT = 16,
};

static void remove_unreachable(struct ir_function *function)
{
    SCOPED_VECTOR(ir_label) pending = {0};
    size_t kept = 0;

    VECTOR_EACH (block, &function->blocks) {
        block->predecessor_count = 0;
        block->is_loop_head = false;
    }
    block_at(function, 0)->predecessor_count = 1;
    VECTOR_PUSH(&pending, 0);
    while (pending.count) {
        const struct ir_block *block = block_at(function, pending.items[--pending.count]);
        const ir_label successors[] = {block->next, block->taken};

        for (size_t i = 0; i < COUNT_OF(successors) && successors[i]; i++) {
            struct ir_block *successor = block_at(function, successors[i]);

            successor->is_loop_head |= successor->first <= block->first;
            if (successor->predecessor_count++ == 0)
                VECTOR_PUSH(&pending, successors[i]);
        }
    }
    VECTOR_EACH (label, &function->layout)
        if (block_at(function, *label)->predecessor_count)
            function->layout.items[kept++] = *label;
    function->layout.count = kept;
}

/* Removes dead code, and makes a temporary of each value that is set once before all its uses. */
static void remove_dead_code(struct ir_function *function)
{
    SCOPED_FREE uint32_t *writes = xcalloc(function->values.count, sizeof(*writes));
    CLEANUP(liveness_deinit) struct liveness liveness;

    liveness_init(&liveness, function);
    VECTOR_EACH (value, &liveness.live_in[0])
        writes[*value]++;
    VECTOR_EACH (label, &function->layout) {
        const struct ir_block *block = block_at(function, *label);

        for (uint32_t at = block->first; at <= block->last; at++)
            writes[instruction_at(function, at)->result]++;
    }
    for (ir_value value = 1; value < function->values.count; value++)
        if (!value_is_fixed(function, value))
            *value_info(function, value) = (struct ir_value_info){
                .kind = writes[value] > 1 ? VALUE_VARIABLE : VALUE_TEMPORARY};
}

struct copy_span {
    uint32_t first_use, last_use; /* positions plus 1 */
    uint32_t next_write;
    ir_value source;
};

static void find_uses(const struct ir_function *function, struct copy_span *spans)
{
    VECTOR_EACH (label, &function->layout) {
        const struct ir_block *block = block_at(function, *label);

        for (uint32_t at = block->first; at <= block->last; at++) {
            OPERAND_EACH (operand, instruction_at(function, at)) {
                if (!spans[*operand].first_use)
                    spans[*operand].first_use = at + 1;
                spans[*operand].last_use = at + 1;
            }
        }
    }
}

static bool only_follows(const struct ir_function *function, ir_label label, ir_label previous)
{
    const struct ir_block *before = block_at(function, previous);

    return block_at(function, label)->predecessor_count == 1 &&
           (before->next == label || before->taken == label);
}

/* `run_end` is where control can next come in from elsewhere. */
static void coalesce_copy(struct ir_function *function, struct copy_span *spans, uint32_t position,
                          uint32_t run_end)
{
    struct ir_instruction *copy = instruction_at(function, position);
    struct copy_span *result = &spans[copy->result], *source = &spans[copy->operands[0]];

    if (value_info(function, copy->result)->kind != VALUE_TEMPORARY ||
        result->first_use <= position || result->last_use > run_end ||
        (source->next_write && result->last_use > source->next_write))
        return;
    result->source = copy->operands[0];
    if (result->last_use > source->last_use)
        source->last_use = result->last_use;
    *copy = (struct ir_instruction){0};
}

/* Reads a variable itself in place of a copy, if it cannot have changed before the last use. */
static void coalesce_copies(struct ir_function *function)
{
    SCOPED_FREE struct copy_span *spans = xcalloc(function->values.count, sizeof(*spans));
    const ir_label *layout = function->layout.items;
    uint32_t run_end = UINT32_MAX;

    find_uses(function, spans);
    for (size_t i = function->layout.count; i-- > 0;) {
        const struct ir_block *block = block_at(function, layout[i]);

        for (uint32_t at = block->last + 1; at-- > block->first;) {
            if (instruction_at(function, at)->opcode == OP_COPY)
                coalesce_copy(function, spans, at, run_end);
            spans[instruction_at(function, at)->result].next_write = at + 1;
        }
        if (i > 0 && !only_follows(function, layout[i], layout[i - 1]))
            run_end = block->first;
    }
    VECTOR_EACH (instruction, &function->instructions) {
        OPERAND_EACH (operand, instruction) {
            ir_value source = *operand;

            while (spans[source].source)
                source = spans[source].source;
            if (source != *operand)
                spans[*operand].source = source;
            *operand = source;
        }
    }
}

/* What a value is known to equal: a temporary everywhere, a variable within one run of blocks. */
struct equality {
    ir_value value;
    uint32_t run;
};

struct propagation {
    struct ir_function *function;
    struct equality *equalities;
    size_t value_count;
    uint32_t run;
};

static ir_value resolve(const struct propagation *pass, ir_value value)
{
    if (value >= pass->value_count)
        return value;

    const struct equality *known = &pass->equalities[value];
    bool holds =
        known->run == pass->run || value_info(pass->function, value)->kind == VALUE_TEMPORARY;

    return known->value && holds ? known->value : value;
}

static void propagate_through(struct propagation *pass, struct ir_instruction *instruction)
{
    struct ir_function *function = pass->function;

    OPERAND_EACH (operand, instruction)
        *operand = resolve(pass, *operand);
    ir_fold(function, instruction);
    if (!instruction->result)
        return;

    struct ir_value_info *result = value_info(function, instruction->result);
    ir_value source = instruction->opcode == OP_COPY ? instruction->operands[0] : 0;
    bool is_lasting = source && (value_is_fixed(function, source) ||
                                 (result->kind == VALUE_TEMPORARY &&
                                  value_info(function, source)->kind == VALUE_TEMPORARY));

    if (result->kind == VALUE_VARIABLE)
        *result = (struct ir_value_info){.kind = VALUE_VARIABLE};
    pass->equalities[instruction->result] = (struct equality){is_lasting ? source : 0, pass->run};
}

/* Where control is sure to go from a block that does nothing else, or 0. */
static ir_label way_through(const struct propagation *pass, const struct ir_block *block)
{
    const struct ir_instruction *end = instruction_at(pass->function, block->last);
    bool holds;

    /* Skipping a loop's test would give it a second way in. */
    if (block->is_loop_head)
        return 0;
    for (uint32_t at = block->first; at < block->last; at++)
        if (instruction_at(pass->function, at)->opcode != OP_NOTHING)
            return 0;
    if (end->opcode != OP_BRANCH)
        return block->next;
    if (!ir_decide(pass->function, end->condition, resolve(pass, end->operands[0]),
                   resolve(pass, end->operands[1]), &holds))
        return 0;
    return holds ? block->taken : block->next;
}

static void redirect(struct ir_function *function, ir_label *edge, ir_label label)
{
    if (*edge)
        block_at(function, *edge)->predecessor_count--;
    if (label)
        block_at(function, label)->predecessor_count++;
    *edge = label;
}

static void thread_edge(const struct propagation *pass, ir_label *edge)
{
    for (int hops = 0; *edge && hops < THREADING_HOP_LIMIT; hops++) {
        ir_label beyond = way_through(pass, block_at(pass->function, *edge));

        if (!beyond)
            break;
        redirect(pass->function, edge, beyond);
    }
}

static void thread_jumps(const struct propagation *pass, struct ir_block *block)
{
    struct ir_function *function = pass->function;
    struct ir_instruction *end = instruction_at(function, block->last);
    bool holds = false;

    thread_edge(pass, &block->next);
    thread_edge(pass, &block->taken);
    if (end->opcode != OP_BRANCH)
        return;
    if (block->next != block->taken &&
        !ir_decide(function, end->condition, end->operands[0], end->operands[1], &holds))
        return;
    if (holds)
        redirect(function, &block->next, block->taken);
    redirect(function, &block->taken, 0);
    *end = (struct ir_instruction){OP_JUMP, .origin = end->origin};
}

/* Carries constants forward, folds what they make constant, and threads jumps. */
static void propagate(struct ir_function *function)
{
    SCOPED_FREE struct equality *equalities = xcalloc(function->values.count, sizeof(*equalities));
    struct propagation pass = {function, equalities, function->values.count, 1};
    ir_label previous = 0;

    VECTOR_EACH (label, &function->layout) {
        struct ir_block *block = block_at(function, *label);

        /* Only a jump from further on can revive a block, and it threads through no loop's head. */
        if (!block->predecessor_count && !block->is_loop_head) {
            redirect(function, &block->next, 0);
            redirect(function, &block->taken, 0);
            continue;
        }
        if (!only_follows(function, *label, previous) || block->is_loop_head)
            pass.run++;
        for (uint32_t at = block->first; at <= block->last; at++)
            propagate_through(&pass, instruction_at(function, at));
        thread_jumps(&pass, block);
        previous = *label;
    }
}

static const struct {
    const char *name;
    void (*run)(struct ir_function *function);
} passes[] = {
    {"removing unreachable code", remove_unreachable},
    {"removing dead code", remove_dead_code},
    {"coalescing copies", coalesce_copies},
    {"propagating constants and threading jumps", propagate},
};

void ir_optimise(struct ir_function *function, struct buffer *dump)
{
    /* The last round only sweeps up after the one before. */
    size_t steps = ROUND_COUNT * COUNT_OF(passes) + 2;

    for (size_t step = 0; step < steps; step++) {
        passes[step % COUNT_OF(passes)].run(function);
        if (dump) {
            buffer_printf(dump, "\n; after %s\n", passes[step % COUNT_OF(passes)].name);
            ir_function_dump(function, dump);
        }
    }
}
