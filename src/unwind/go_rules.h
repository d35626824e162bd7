/* Unwind rules for Go's code, from the frame sizes in its function table. */
#pragma once

#include "obj/go_table.h"
#include "unwind/cfi.h"

/* Gives the rules of the functions that lie between two addresses, in whole or in part. What is no
 * function's gets RULE_NO_INFO. */
void go_rules_compile(struct go_table *table, const struct elf_file *file, uint64_t start,
                      uint64_t end, rule_sink *sink, void *context);
