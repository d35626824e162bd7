/* Runs a function's call frame instructions, and reduces each row that they describe to a rule. */
#pragma once

#include "obj/frame_info.h"
#include "unwind/rule.h"

/* The rule holds from `address` up to the next one's. Addresses only rise. */
typedef void rule_sink(void *context, uint64_t address, const struct unwind_rule *rule);

/* Covers the whole entry. What cannot be read or reduced becomes RULE_UNSUPPORTED. */
void cfi_compile(const struct frame_entry *entry, rule_sink *sink, void *context);
