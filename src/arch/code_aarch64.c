#include "arch/code.h"

#include "arch/flow_frame.h"
#include "arch/landmarks.h"

bool code_infer_frame(const struct code *code, uint64_t pc, bool is_return_address,
                      struct frame_shape *shape)
{
    return flow_infer_frame(&a64_instructions, code, pc, is_return_address, shape);
}

uint64_t code_entry_size(const struct code *code, uint64_t pc)
{
    return landmark_entry_size(&a64_instructions, code, pc);
}

bool code_is_signal_return(const struct code *code, uint64_t pc)
{
    return landmark_is_signal_return(&a64_instructions, code, pc);
}

bool code_is_at_clone(const struct code *code, uint64_t pc)
{
    return landmark_is_at_clone(&a64_instructions, code, pc);
}

bool code_is_thread_start(const struct code *code, uint64_t pc)
{
    return landmark_is_thread_start(&a64_instructions, code, pc);
}

bool code_follows_call(const struct code *code, uint64_t pc, uint64_t *target)
{
    return landmark_follows_call(&a64_instructions, code, pc, target);
}

bool code_jumps_into(const struct code *code, uint64_t start, uint64_t end)
{
    return landmark_jumps_into(&a64_instructions, code, start, end);
}

uint64_t code_with_mode(const struct code *code, uint64_t pc)
{
    (void)code;
    return pc;
}

bool code_exits_with_result(const struct code *code, uint64_t pc)
{
    (void)code;
    (void)pc;
    return false;
}
