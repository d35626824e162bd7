/* Options that every command that samples has. Each macro is the rest of an `option_spec`. */
#pragma once

#include "cli/command.h"

/* By `enum sampler_choice`. */
extern const char *const sampler_names[];

#define FREQUENCY_OPTION \
    .value_name = "HZ", .maximum = 100000, .help = "Samples for each second of running (499)"
#define SAMPLER_OPTION                                 \
    .value_name = "SAMPLER", .choices = sampler_names, \
    .help = "bpf needs root; auto takes it if it can"
#define DEBUG_DIR_OPTION .value_name = "DIR", .help = "Look for debug files here too; may repeat"

struct error *check_debug_dirs(const struct string_list *folders) MUST_CHECK;
