/* Options that every command that samples has. Each macro is the rest of an `option_spec`. */
#pragma once

#include "cli/command.h"
#include "sample/request.h"

#define FREQUENCY_OPTION \
    .value_name = "HZ", .maximum = 100000, .help = "Samples for each second of running (499)"
#define NO_JVM_ATTACH_OPTION \
    .help = "Never ask a Java virtual machine to write the names of its code"
#define SAMPLER_OPTION .choices = sampler_names, .help = "bpf needs root; auto takes it if it can"
#define NATIVE_ONLY_OPTION .help = "Show the C frames of Python's interpreter, not Python's own"
#define MODE_OPTION \
    .choices = mode_names, .help = "Which time to see: running, waiting, or both (cpu)"
#define DEBUG_DIR_OPTION .value_name = "DIR", .help = "Look for debug files here too; may repeat"

struct error *check_debug_dirs(const struct string_list *folders) MUST_CHECK;
