#include "arch/code.h"

#include "arch/aarch32.h"
#include "arch/flow_frame.h"
#include "arch/landmarks.h"

static const struct instruction_set *set_of(uint64_t pc)
{
    return pc & 1 ? &thumb_instructions : &a32_instructions;
}

static uint64_t address_of(uint64_t pc)
{
    return pc & ~UINT64_C(1);
}

bool code_infer_frame(const struct code *code, uint64_t pc, bool is_return_address,
                      struct frame_shape *shape)
{
    return flow_infer_frame(set_of(pc), code, address_of(pc), is_return_address, shape);
}

uint64_t code_entry_size(const struct code *code, uint64_t pc)
{
    return landmark_entry_size(set_of(pc), code, address_of(pc));
}

bool code_is_signal_return(const struct code *code, uint64_t pc)
{
    return landmark_is_signal_return(set_of(pc), code, address_of(pc));
}

bool code_is_at_clone(const struct code *code, uint64_t pc)
{
    return landmark_is_at_clone(set_of(pc), code, address_of(pc));
}

bool code_is_thread_start(const struct code *code, uint64_t pc)
{
    return landmark_is_thread_start(set_of(pc), code, address_of(pc));
}

bool code_follows_call(const struct code *code, uint64_t pc, uint64_t *target)
{
    return landmark_follows_call(set_of(pc), code, address_of(pc), target);
}

bool code_jumps_into(const struct code *code, uint64_t start, uint64_t end)
{
    return landmark_jumps_into(aarch32_guess_set(code, code->address), code, start, end);
}

uint64_t code_with_mode(const struct code *code, uint64_t pc)
{
    return pc | (aarch32_guess_set(code, pc) == &thumb_instructions);
}

bool code_exits_with_result(const struct code *code, uint64_t pc)
{
    struct instruction next;
    uint64_t target;

    return code_follows_call(code, pc, &target) && !target &&
           instruction_decode(set_of(pc), code, address_of(pc), &next) && next.flow == FLOW_CALL &&
           next.target;
}
