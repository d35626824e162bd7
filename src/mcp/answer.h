/* From what a tool found to what a client is given: no more than was asked for, as data and as
 * Markdown. */
#pragma once

#include "mcp/tool.h"

/* Counts through a tool's fields. NULL past the last. */
const struct field *tool_field_at(const struct tool *tool, size_t index);

/* A new object, whose JSON and whose Markdown each fit in the call's `max_tokens`. */
json_t *answer_fitted(const struct tool *tool, const struct call *call);
void answer_append_markdown(struct buffer *out, const struct tool *tool, json_t *answer);

/* With the toolbox's prefix on the names of tools. */
json_t *prefixed_text(const struct toolbox *toolbox, const char *text);
