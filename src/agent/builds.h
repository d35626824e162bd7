/* The static builds of the agent, as they are published. */
#pragma once

#include "agent/agent.h"

#define AGENT_BUILD_PREFIX AGENT_PROGRAM "-linux-"

/* What follows that prefix, for a machine as `uname -m` names it and programs of this word size and
 * byte order. NULL when there is no such build. */
const char *agent_build_for(const char *machine, bool is_64_bit, bool is_big_endian);
