#include "sample/mapping_list.h"

#include <bpf/bpf.h>

struct bpf_mapping mapping_list_describe(const struct mapping *mapping)
{
    struct bpf_mapping described = {
        .start = mapping->start, .end = mapping->end, .bias = mapping->bias};
    const struct elf_file *file = mapping->object ? mapping->object->file : NULL;
    uint64_t id_address;
    uint64_t code_address;

    if (!file)
        return described;
    described.object = mapping->object->number;
    VECTOR_EACH (segment, &file->segments) {
        /* Where its code is in memory and in the link gives the distance between the two. */
        code_address = segment->offset + mapping->bias;
        if (segment->type == PT_LOAD && segment->flags & PF_X && code_address >= mapping->start &&
            code_address < mapping->end && file->build_id_size >= sizeof(described.proof) &&
            elf_file_address_of(file, file->build_id_offset, &id_address)) {
            described.proof_address = code_address - segment->address + id_address;
            memcpy(&described.proof, file->build_id, sizeof(described.proof));
        }
    }
    return described;
}

void mapping_list_publish(int processes, struct process *process, uint64_t version)
{
    struct bpf_process list = {.exec_id = process->exec_id, .version = version};
    bool overflows = false;

    VECTOR_EACH (mapping, &process->space.mappings) {
        overflows |= mapping->is_wanted && list.count == MAPPING_LIMIT;
        if (!mapping->is_wanted || overflows)
            continue;
        list.mappings[list.count++] = mapping_list_describe(mapping);
        if (!mapping->first_version)
            mapping->first_version = list.version;
    }
    /* Start again, and those that still matter will be asked for. */
    if (overflows)
        VECTOR_EACH (mapping, &process->space.mappings)
            mapping->is_wanted = false;
    process->is_published |= bpf_map_update_elem(processes, &process->pid, &list, BPF_ANY) == 0;
}

void mapping_list_withdraw(int processes, struct process *process)
{
    if (process->is_published)
        bpf_map_delete_elem(processes, &process->pid);
    process->is_published = false;
}
