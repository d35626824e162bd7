/* A process's mappings, as a BPF program that walks stacks is told them. */
#pragma once

#include "process/tracker.h"
#include "sample/kernel/shared.h"

struct bpf_mapping mapping_list_describe(const struct mapping *mapping);
/* Puts the wanted ones in the BPF map `processes`. Each list has a higher version than the last. */
void mapping_list_publish(int processes, struct process *process, uint64_t version);
void mapping_list_withdraw(int processes, struct process *process);
