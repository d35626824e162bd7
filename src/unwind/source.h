/* An object as a source of unwind rules: from its tables where it has them, else from its code. */
#pragma once

#include "obj/exception_index.h"
#include "unwind/go_rules.h"

struct unwind_source {
    uint32_t number; /* tells it from every other in the shared tables */
    struct elf_file *file;
    struct frame_info *frames;
    struct exception_index exceptions;
    struct section_cache *go_cache; /* NULL unless it is written in Go */
    struct go_table *go;            /* NULL also when its table cannot be read */
    bool has_sought_v8;
    bool has_v8;
};

void unwind_source_init(struct unwind_source *source, uint32_t number, struct elf_file *file);
void unwind_source_deinit(struct unwind_source *source);

/* Gives the rules for a range of the file, by file offset, starting with one at `start`. A later
 * rule for the same offset replaces an earlier one. */
void unwind_source_compile(struct unwind_source *source, uint64_t start, uint64_t end,
                           rule_sink *sink, void *context);

/* The rule for a pc at `offset` that the compiled rules do not cover. On 32-bit Arm they cover
 * none, as the best source depends on whether the pc is a return address. */
struct unwind_rule unwind_source_infer(struct unwind_source *source, uint64_t offset,
                                       bool is_return_address);

static inline bool unwind_source_lacks_go_table(const struct unwind_source *source)
{
    return source->go_cache && !source->go;
}

bool unwind_source_is_go(const struct unwind_source *source, uint64_t offset);
/* The call that ends at `return_offset` led to the function that holds `callee_offset`, by way of
 * one Go function. Returns an offset in that one: in its call, if it has only one, else its start.
 * Returns 0 if the code does not bear this out. */
uint64_t unwind_source_find_go_between(const struct unwind_source *source, uint64_t return_offset,
                                       uint64_t callee_offset);

/* Whether a call ends at `return_offset` that is seen to lead to `callee_offset`, or, when that is
 * 0, any call. */
bool unwind_source_has_call(struct unwind_source *source, uint64_t return_offset,
                            uint64_t callee_offset);
