#include "arch/flow_frame.h"

#include "arch/flow.h"

enum {
    /* How many instructions that lower the stack and do not lead to the pc are tried. */
    MISS_LIMIT = 12,
    /* How far before the saving of the link register a prologue may begin, in bytes. */
    PROLOGUE_REACH = 24,
};

static struct frame_shape leaf_shape(const struct instruction_set *set)
{
    return (struct frame_shape){
        .base_register = (uint8_t)set->sp,
        .return_address_slot = FRAME_SHAPE_NOT_SAVED,
        .fp_slot = FRAME_SHAPE_NOT_SAVED,
        .spare_slot = FRAME_SHAPE_NOT_SAVED,
        .trust = SHAPE_DOUBTFUL,
    };
}

/* Forwards: what the code takes off the stack on its way out. */

struct way_out {
    const struct instruction_set *set;
    bool is_found;
    struct frame_shape shape;
    bool saves_link;  /* the prologue is yet to come */
    bool may_be_leaf; /* some path jumps away with the link register and the stack untouched */
    bool is_closed;   /* every path calls nothing, and is a loop or a jump to distant code */
};

static bool is_popped(struct flow_value value, struct flow_value sp)
{
    return value.is_loaded && value.base == sp.base && value.offset < sp.offset;
}

static int32_t slot_at_return(struct flow_value value, int number, struct flow_value sp)
{
    if (flow_is_first_value(value, number))
        return FRAME_SHAPE_NOT_SAVED;
    return is_popped(value, sp) ? value.offset - sp.offset : FRAME_SHAPE_LOST;
}

/* The caller's address, if the jump is a return or surely a tail call. */
static int32_t return_slot(const struct instruction_set *set, const struct flow_path *path, int via)
{
    struct flow_value sp = path->registers[set->sp];
    struct flow_value link = path->registers[set->link];
    struct flow_value target = {.base = BASE_UNKNOWN};

    if (via != NO_REGISTER)
        target = path->registers[via];
    if (flow_is_first_value(target, set->link) || (via == set->pc && is_popped(target, sp)))
        return slot_at_return(target, set->link, sp);
    if (is_popped(link, sp) || sp.offset > 0)
        return slot_at_return(link, set->link, sp);
    return FRAME_SHAPE_LOST;
}

static bool look_for_return(void *context, enum flow_event event, const struct flow_path *path,
                            int via)
{
    struct way_out *way = context;
    const struct instruction_set *set = way->set;
    struct flow_value sp = path->registers[set->sp];
    bool is_tail_call = event == EVENT_JUMPS && is_popped(path->registers[set->link], sp);

    way->saves_link |= path->has_saved_link && !path->has_called;
    way->is_closed &= !path->has_called && (event == EVENT_ARRIVES || event == EVENT_JUMPS ||
                                            (event == EVENT_LEAVES && via == NO_REGISTER));
    if (!(event == EVENT_LEAVES || is_tail_call) || sp.is_loaded ||
        (sp.base == set->sp ? sp.offset < 0 : sp.base != set->fp && sp.base != set->spare))
        return true;

    int32_t slot = return_slot(set, path, via);

    way->may_be_leaf |= flow_is_first_value(sp, set->sp) &&
                        flow_is_first_value(path->registers[set->link], set->link);
    if (slot == FRAME_SHAPE_LOST)
        return true;
    way->is_found = true;
    way->shape = (struct frame_shape){
        .base_register = sp.base,
        .offset = sp.offset,
        .return_address_slot = slot,
        .fp_slot = slot_at_return(path->registers[set->fp], set->fp, sp),
        .spare_slot = slot_at_return(path->registers[set->spare], set->spare, sp),
        .trust = !path->has_called || slot == FRAME_SHAPE_NOT_SAVED ? SHAPE_CERTAIN : SHAPE_LIKELY,
    };
    return false;
}

/* Backwards: what the code has put on the stack since its prologue. */

struct way_in {
    const struct instruction_set *set;
    uint64_t goal;
    enum flow_event arrival;
    bool is_found;
    bool has_switch; /* the goal may be one of its cases */
    bool has_variable_stack;
    struct flow_path path; /* at the goal, or else at the switch */
};

static bool is_on_stack(const struct instruction_set *set, struct flow_value value)
{
    return value.base == set->sp && !value.is_loaded;
}

/* The register that seems to point at the frame, or NO_REGISTER. */
static int frame_register(const struct instruction_set *set, const struct flow_path *path)
{
    bool prefers_spare = set->alignment == 2;
    int usual = prefers_spare ? set->spare : set->fp;

    if (is_on_stack(set, path->registers[usual]))
        return usual;
    return prefers_spare && is_on_stack(set, path->registers[set->fp]) ? set->fp : NO_REGISTER;
}

static bool look_for_goal(void *context, enum flow_event event, const struct flow_path *path,
                          int via)
{
    struct way_in *way = context;
    const struct instruction_set *set = way->set;
    struct flow_value sp = path->registers[set->sp];
    bool is_switch = event == EVENT_SWITCHES || (event == EVENT_LEAVES && via != NO_REGISTER &&
                                                 (!is_on_stack(set, sp) || sp.offset < 0));

    way->has_variable_stack |= sp.base == BASE_UNKNOWN;
    if (!way->is_found && event == way->arrival && path->pc == way->goal) {
        way->is_found = true;
        way->path = *path;
    } else if (!way->is_found && !way->has_switch && is_switch) {
        way->has_switch = true;
        way->path = *path;
    }
    /* Another path may get here with more on the stack, if the function has a frame pointer. */
    return !way->is_found ||
           (!way->has_variable_stack && frame_register(set, &way->path) != NO_REGISTER);
}

static struct way_in find_way(struct flow_code *code, uint64_t start, uint64_t goal,
                              bool is_return_address)
{
    struct way_in way = {.set = code->set,
                         .goal = goal,
                         .arrival = is_return_address ? EVENT_RESUMES : EVENT_ARRIVES};

    flow_explore(code, start, false, look_for_goal, &way);
    return way;
}

/* A halfword that only looks like an instruction may be the second of a long one. Those start with
 * 0xe800 or above; the very highest are more often the top of a negative constant. */
static bool is_second_half(const struct flow_code *code, uint64_t address)
{
    uint64_t before = 0;

    if (code->set->alignment != 2 || (code_word_at(code->code, address - 2) & 0xffff) >= 0xfff0)
        return false;
    while ((code_word_at(code->code, address - 2 * (before + 1)) & 0xffff) >= 0xe800)
        before++;
    return before % 2;
}

/* The size of a large frame is put in a register first. */
static bool sets_frame_size(const struct flow_code *code, uint64_t address,
                            const struct instruction *in)
{
    struct instruction next;

    if (in->sum.to == NO_REGISTER || in->sum.from != NO_REGISTER)
        return false;
    for (uint64_t at = address + in->size;
         at - address < PROLOGUE_REACH && instruction_decode(code->set, code->code, at, &next);
         at += next.size)
        if (next.sum.to == code->set->sp)
            return next.sum.other == in->sum.to && next.sum.subtracts_other;
    return false;
}

static bool may_begin_prologue(const struct flow_code *code, uint64_t address,
                               struct instruction *in)
{
    return instruction_decode(code->set, code->code, address, in) &&
           in->condition == CONDITION_ALWAYS &&
           (instruction_lowers_stack(code->set, in) || sets_frame_size(code, address, in)) &&
           !is_second_half(code, address);
}

/* Goes back from one instruction that lowers the stack to the one before that leads to it. */
static bool find_way_in(struct flow_code *code, uint64_t pc, bool is_return_address,
                        bool is_in_link, struct way_in *best)
{
    uint64_t start = pc;
    unsigned misses = 0;
    bool may_be_case = true;
    struct instruction in;

    *best = (struct way_in){0};
    for (uint64_t at = pc; at > code->code->address && misses < MISS_LIMIT;) {
        if ((flow_is_function_start(code, at) && !(at == pc && is_return_address)) ||
            (best->path.has_saved_link && start - at >= PROLOGUE_REACH))
            break;
        at -= code->set->alignment;
        if (!may_begin_prologue(code, at, &in))
            continue;

        struct way_in way = find_way(code, at, pc, is_return_address);

        if (best->path.has_saved_link && way.path.has_saved_link &&
            instruction_saves_link(code->set, &in))
            break;
        if (is_in_link && (way.path.has_called || (!way.is_found && way.path.has_saved_link)))
            break;
        if (way.is_found || (way.has_switch && may_be_case)) {
            *best = way;
            start = at;
        } else {
            misses++;
        }
        may_be_case &= start == at || !instruction_saves_link(code->set, &in);
    }
    return start != pc;
}

static int32_t slot_since_entry(const struct instruction_set *set, const struct flow_path *path,
                                int number)
{
    struct flow_value sp = path->registers[set->sp];

    for (size_t i = 0; i < path->store_count; i++) {
        int32_t slot = path->stores[i].address.offset;

        if (path->stores[i].number == number && (!is_on_stack(set, sp) || slot >= sp.offset))
            return slot;
    }
    return flow_is_first_value(path->registers[number], number) ? FRAME_SHAPE_NOT_SAVED
                                                                : FRAME_SHAPE_LOST;
}

static bool shape_since_entry(const struct way_in *way, struct frame_shape *shape)
{
    const struct instruction_set *set = way->set;
    const struct flow_path *path = &way->path;
    int frame = frame_register(set, path);
    int base = way->has_variable_stack && frame != NO_REGISTER ? frame : set->sp;

    *shape = (struct frame_shape){
        .base_register = (uint8_t)base,
        .offset = -path->registers[base].offset,
        .return_address_slot = slot_since_entry(set, path, set->link),
        .fp_slot = slot_since_entry(set, path, set->fp),
        .spare_slot = slot_since_entry(set, path, set->spare),
        .trust = way->is_found ? SHAPE_LIKELY : SHAPE_DOUBTFUL,
    };
    return is_on_stack(set, path->registers[base]) && shape->offset >= 0 &&
           shape->return_address_slot != FRAME_SHAPE_LOST;
}

static bool infer_from_prologue(struct flow_code *code, uint64_t pc, bool is_return_address,
                                bool is_in_link, struct frame_shape *shape)
{
    struct way_in way;

    return find_way_in(code, pc, is_return_address, is_in_link, &way) &&
           shape_since_entry(&way, shape) &&
           !(is_return_address && shape->return_address_slot == FRAME_SHAPE_NOT_SAVED);
}

/* The way out knows all that the function takes off the stack. But it went past a call, and may
 * have strayed from there into constants. */
static bool contradicts(const struct frame_shape *in, const struct frame_shape *out)
{
    return in->trust == SHAPE_LIKELY && in->base_register == out->base_register &&
           (int64_t)in->offset + in->return_address_slot !=
               (int64_t)out->offset + out->return_address_slot;
}

bool flow_infer_frame(const struct instruction_set *set, const struct code *code, uint64_t pc,
                      bool is_return_address, struct frame_shape *shape)
{
    CLEANUP(flow_code_deinit) struct flow_code flow = {.set = set, .code = code};
    struct way_out out = {.set = set, .is_closed = true};

    flow_explore(&flow, pc, is_return_address, look_for_return, &out);

    /* The way in may have come through a call that does not return, too. */
    bool is_in_link = out.saves_link || (out.is_closed && out.may_be_leaf);
    bool has_way_in = !(out.is_found && out.shape.trust == SHAPE_CERTAIN) &&
                      infer_from_prologue(&flow, pc, is_return_address, is_in_link, shape);

    if (out.is_found && !(has_way_in && contradicts(shape, &out.shape)))
        *shape = out.shape;
    else if (!has_way_in)
        *shape = leaf_shape(set);
    if (!out.is_found && !has_way_in && out.saves_link)
        shape->trust = SHAPE_LIKELY;
    return out.is_found || has_way_in ||
           (!is_return_address && (out.saves_link || out.may_be_leaf || out.is_closed));
}
