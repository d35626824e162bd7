/* Call frame information: finds the entry of `.eh_frame` or `.debug_frame` that describes an
 * address. Only a sorted index is held in memory; entries are read as they are asked for. */
#pragma once

#include "base/reader.h"
#include "obj/elf_file.h"

/* One function's entry, joined with the common entry that it refers to. */
struct frame_entry {
    uint64_t start; /* addresses, not file offsets */
    uint64_t end;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_register;
    bool is_signal_frame;
    /* Both are valid until the next call on the same `frame_info`. */
    struct reader initial_instructions;
    struct reader instructions;
};

struct frame_info;

/* Never fails: a file with no usable information has no entries. For one thread at a time. */
struct frame_info *frame_info_open(struct elf_file *file);
void frame_info_close(struct frame_info *info);

/* The entry that covers `address`. */
bool frame_info_find(struct frame_info *info, uint64_t address, struct frame_entry *entry);
/* The entry that covers `address`, or else the first one after it. */
bool frame_info_find_from(struct frame_info *info, uint64_t address, struct frame_entry *entry);
