/* Go. Its names and frame sizes belong to a file and not to a process, so they are read where any
 * file's are: see "obj/go_table.h" and "unwind/go_rules.h". */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime runtime_go;
