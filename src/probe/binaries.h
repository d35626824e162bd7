/* From what a probe calls its binary to open files. Each is opened once. */
#pragma once

#include "probe/binary.h"
#include "probe/state.h"

struct binary_list {
    VECTOR(struct binary *) list;
};

void binary_list_deinit(struct binary_list *found);
#define SCOPED_BINARIES(name) CLEANUP(binary_list_deinit) struct binary_list name = {0}

/* `name` is a path, a command, a library's name, ARCHIVE!/MEMBER, or a pattern. "*" is all that the
 * chosen process maps, or all that any does, and "" is the chosen process's program. They are found
 * as that process would find them. Finding none is not an error. The machine owns them. */
struct error *binaries_find(struct machine *machine, const char *name,
                            struct binary_list *found) MUST_CHECK;
void binaries_free(struct binaries *binaries);
