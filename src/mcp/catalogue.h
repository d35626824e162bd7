/* The tools that a toolbox offers, as the protocol lists and calls them. */
#pragma once

#include "mcp/revision.h"
#include "mcp/tool.h"

json_t *catalogue_list(const struct toolbox *toolbox, const struct revision *revision);
/* `name` has its prefix. The error says why a tool is not on offer. */
struct error *catalogue_find(const struct toolbox *toolbox, const char *name,
                             const struct tool **tool) MUST_CHECK;
/* The result of tools/call, which a failure is too. `given` may be NULL. */
json_t *catalogue_run(const struct tool *tool, struct call *call, json_t *given,
                      const struct revision *revision);
