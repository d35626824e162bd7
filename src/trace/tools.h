/* The scripts of tools/, which are built into the binary. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct tool {
    const char *name;
    const char *text;
    const char *summary; /* the first line of its first comment; not terminated */
    int summary_length;
};

/* Goes through them in order of name, starting from a tool of zeros. */
bool tools_next(struct tool *tool);
/* An unknown name gets the closest as a hint. */
struct error *tools_find(const char *name, const char **text) MUST_CHECK;
/* A line for each tool: its name and its summary. */
void tools_append_list(struct buffer *out);
