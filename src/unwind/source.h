/* An object as a source of unwind rules: from its tables where it has them, else from its code. */
#pragma once

#include "unwind/cfi.h"

struct unwind_source {
    uint32_t number; /* tells it from every other in the shared tables */
    struct elf_file *file;
    struct frame_info *frames;
};

void unwind_source_init(struct unwind_source *source, uint32_t number, struct elf_file *file);
void unwind_source_deinit(struct unwind_source *source);

/* Gives the rules for a range of the file, by file offset, starting with one at `start`. A later
 * rule for the same offset replaces an earlier one. */
void unwind_source_compile(struct unwind_source *source, uint64_t start, uint64_t end,
                           rule_sink *sink, void *context);

/* The rule for a pc at `offset` that the tables do not cover. */
struct unwind_rule unwind_source_infer(struct unwind_source *source, uint64_t offset,
                                       bool is_return_address);

/* Whether a call ends at `return_offset` that can have led to `callee_offset`, or, when that is 0,
 * to anywhere. */
bool unwind_source_has_call(struct unwind_source *source, uint64_t return_offset,
                            uint64_t callee_offset);
