/* The shape of an Arm function's frame, from the way to its return and the way from its prologue.
 */
#pragma once

#include "arch/instruction.h"

bool flow_infer_frame(const struct instruction_set *set, const struct code *code, uint64_t pc,
                      bool is_return_address, struct frame_shape *shape);
