/* The places in Arm code where a stack begins or crosses a signal, and the calls between. Each
 * answers the function of arch/code.h with the like name, for one instruction set. */
#pragma once

#include "arch/instruction.h"

uint64_t landmark_entry_size(const struct instruction_set *set, const struct code *code,
                             uint64_t entry);
bool landmark_is_signal_return(const struct instruction_set *set, const struct code *code,
                               uint64_t pc);
bool landmark_is_at_clone(const struct instruction_set *set, const struct code *code, uint64_t pc);
bool landmark_is_thread_start(const struct instruction_set *set, const struct code *code,
                              uint64_t pc);
bool landmark_follows_call(const struct instruction_set *set, const struct code *code, uint64_t pc,
                           uint64_t *target);
bool landmark_jumps_into(const struct instruction_set *set, const struct code *code, uint64_t start,
                         uint64_t end);
