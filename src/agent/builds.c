#include "agent/builds.h"

#include "base/text.h"

const char *agent_build_for(const char *machine, bool is_64_bit, bool is_big_endian)
{
    if (strcmp(machine, "x86_64") == 0)
        return "x86_64";
    if (!text_starts_with(machine, "aarch64") && !text_starts_with(machine, "armv7") &&
        !text_starts_with(machine, "armv8"))
        return NULL;
    /* A 64-bit kernel often runs 32-bit programs, and an agent unwinds those of its own kind. */
    if (is_64_bit)
        return is_big_endian ? "aarch64_be" : "aarch64";
    return is_big_endian ? "armeb" : "armv7";
}
