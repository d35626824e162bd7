/* Walks back from each use to the assignments that reach it, so that the cost follows the length of
 * the lives rather than blocks times values. */
#include "ebpf/liveness.h"

#include <linux/bpf.h>

/* Lists of blocks, one for each key, that share one vector. */
struct block_link {
    ir_label label;
    uint32_t next;
};

struct analysis {
    struct ir_function *function;
    struct liveness *liveness;
    VECTOR(struct block_link) links;
    uint32_t *predecessors;      /* by label */
    uint32_t *readers, *writers; /* by value; a reader reads it before writing it */
    ir_value *written, *reached; /* by label: the last value of which that was true */
    VECTOR(ir_label) pending;
    /* For the scan of one block. By value: the block in which it is live now, plus 1, and the
     * number of calls that had been passed when it became so. */
    uint32_t *live_within, *calls_before;
    uint32_t calls;
};

static void link_block(struct analysis *analysis, uint32_t *list, ir_label label)
{
    if (*list && analysis->links.items[*list].label == label)
        return;
    VECTOR_PUSH(&analysis->links, (struct block_link){label, *list});
    *list = analysis->links.count - 1;
}

static void index_block(struct analysis *analysis, ir_label label)
{
    const struct ir_function *function = analysis->function;
    const struct ir_block *block = block_at(function, label);

    for (uint32_t at = block->first; at <= block->last; at++) {
        const struct ir_instruction *instruction = instruction_at(function, at);

        OPERAND_EACH (operand, instruction) {
            uint32_t writer = analysis->writers[*operand];

            if (!value_is_fixed(function, *operand) &&
                !(writer && analysis->links.items[writer].label == label))
                link_block(analysis, &analysis->readers[*operand], label);
        }
        if (instruction->result)
            link_block(analysis, &analysis->writers[instruction->result], label);
    }
    if (block->next)
        link_block(analysis, &analysis->predecessors[block->next], label);
    if (block->taken)
        link_block(analysis, &analysis->predecessors[block->taken], label);
}

static void reach(struct analysis *analysis, ir_label label, ir_value value)
{
    if (analysis->reached[label] == value)
        return;
    analysis->reached[label] = value;
    VECTOR_PUSH(&analysis->liveness->live_in[label], value);
    VECTOR_PUSH(&analysis->pending, label);
}

static void trace_value(struct analysis *analysis, ir_value value)
{
    const struct block_link *links = analysis->links.items;

    for (uint32_t link = analysis->writers[value]; link; link = links[link].next)
        analysis->written[links[link].label] = value;
    for (uint32_t link = analysis->readers[value]; link; link = links[link].next)
        reach(analysis, links[link].label, value);
    while (analysis->pending.count) {
        ir_label label = analysis->pending.items[--analysis->pending.count];

        for (uint32_t link = analysis->predecessors[label]; link; link = links[link].next)
            if (analysis->written[links[link].label] != value)
                reach(analysis, links[link].label, value);
    }
}

static void begin_life(struct analysis *analysis, ir_label label, ir_value value, uint32_t position)
{
    struct value_life *life = &analysis->liveness->lives[value];

    if (position > life->end)
        life->end = position;
    if (analysis->live_within[value] != label + 1)
        analysis->calls_before[value] = analysis->calls;
    analysis->live_within[value] = label + 1;
}

static void end_life(struct analysis *analysis, ir_label label, ir_value value)
{
    if (analysis->live_within[value] == label + 1 &&
        analysis->calls_before[value] != analysis->calls)
        analysis->liveness->lives[value].crosses_call = true;
    analysis->live_within[value] = 0;
}

/* An operand that dies hands its register to the result, so it should start where that belongs. */
static void pass_hints(struct liveness *liveness, const struct ir_instruction *instruction,
                       uint8_t deaths)
{
    struct value_life *first = &liveness->lives[instruction->operands[0]];

    if (is_call(instruction)) {
        OPERAND_EACH (operand, instruction)
            liveness->lives[*operand].hint = 1 + BPF_REG_1 + (operand - instruction->operands);
    } else if (instruction->opcode == OP_RETURN) {
        first->hint = 1 + BPF_REG_0;
    } else if (instruction->opcode < OP_LOAD && (deaths & 1)) {
        first->hint = liveness->lives[instruction->result].hint;
        first->crosses_call |= liveness->lives[instruction->result].crosses_call;
    }
}

static void scan_instruction(struct analysis *analysis, ir_label label, uint32_t position)
{
    struct ir_instruction *instruction = instruction_at(analysis->function, position);
    struct liveness *liveness = analysis->liveness;
    uint8_t deaths = 0;

    if (analysis->live_within[instruction->result] != label + 1)
        deaths = RESULT_IS_UNUSED;
    if (deaths && !has_effect(instruction)) {
        *instruction = (struct ir_instruction){0};
        return;
    }
    end_life(analysis, label, instruction->result);
    analysis->calls += is_call(instruction);
    OPERAND_EACH (operand, instruction)
        if (analysis->live_within[*operand] != label + 1)
            deaths |= 1 << (operand - instruction->operands);
    OPERAND_EACH (operand, instruction) {
        uint32_t use = 1 + position * IR_OPERAND_LIMIT + (operand - instruction->operands);

        begin_life(analysis, label, *operand, position);
        liveness->next_uses[use] = liveness->lives[*operand].first_use;
        liveness->lives[*operand].first_use = use;
    }
    liveness->deaths[position] = deaths;
    pass_hints(liveness, instruction, deaths);
}

static void scan_block(struct analysis *analysis, ir_label label)
{
    const struct ir_block *block = block_at(analysis->function, label);
    const struct value_list *live_in = analysis->liveness->live_in;
    const ir_label successors[] = {block->next, block->taken};

    for (size_t i = 0; i < COUNT_OF(successors) && successors[i]; i++)
        VECTOR_EACH (value, &live_in[successors[i]])
            begin_life(analysis, label, *value, block->last);
    for (uint32_t at = block->last + 1; at-- > block->first;)
        scan_instruction(analysis, label, at);
    VECTOR_EACH (value, &live_in[label]) {
        /* One whose uses were just removed still holds its place until the block ends. */
        bool is_used = analysis->live_within[*value] == label + 1;

        begin_life(analysis, label, *value, is_used ? block->first : block->last);
        end_life(analysis, label, *value);
    }
}

void liveness_init(struct liveness *liveness, struct ir_function *function)
{
    size_t values = function->values.count, blocks = function->blocks.count;
    size_t positions = function->instructions.count;
    SCOPED_ARENA(scratch);
    struct analysis analysis = {
        .function = function,
        .liveness = liveness,
        .predecessors = arena_alloc(&scratch, blocks * sizeof(uint32_t)),
        .readers = arena_alloc(&scratch, values * sizeof(uint32_t)),
        .writers = arena_alloc(&scratch, values * sizeof(uint32_t)),
        .written = arena_alloc(&scratch, blocks * sizeof(ir_value)),
        .reached = arena_alloc(&scratch, blocks * sizeof(ir_value)),
        .live_within = arena_alloc(&scratch, values * sizeof(uint32_t)),
        .calls_before = arena_alloc(&scratch, values * sizeof(uint32_t)),
    };

    *liveness = (struct liveness){
        .live_in = xcalloc(blocks, sizeof(struct value_list)),
        .block_count = blocks,
        .lives = xcalloc(values, sizeof(struct value_life)),
        .deaths = xcalloc(positions, 1),
        .next_uses = xcalloc(1 + positions * IR_OPERAND_LIMIT, sizeof(uint32_t)),
    };
    VECTOR_RESIZE(&analysis.links, 1);
    VECTOR_EACH (label, &function->layout)
        index_block(&analysis, *label);
    for (ir_value value = 1; value < values; value++)
        if (analysis.readers[value])
            trace_value(&analysis, value);
    for (size_t i = function->layout.count; i-- > 0;)
        scan_block(&analysis, function->layout.items[i]);
    VECTOR_FREE(&analysis.links);
    VECTOR_FREE(&analysis.pending);
}

void liveness_deinit(struct liveness *liveness)
{
    for (size_t i = 0; i < liveness->block_count; i++)
        VECTOR_FREE(&liveness->live_in[i]);
    free(liveness->live_in);
    free(liveness->lives);
    free(liveness->deaths);
    free(liveness->next_uses);
}

static int compare_values(const void *a, const void *b)
{
    return COMPARE(*(const ir_value *)a, *(const ir_value *)b);
}

bool is_live_in(const struct liveness *liveness, ir_label label, ir_value value)
{
    const struct value_list *list = &liveness->live_in[label];

    return list->count && bsearch(&value, list->items, list->count, sizeof(value), compare_values);
}
