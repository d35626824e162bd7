/* The scripts of tools/, which are built into the binary. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* An unknown name gets the closest as a hint. */
struct error *tools_find(const char *name, const char **text) MUST_CHECK;
/* A line for each tool: its name, and the first line of its first comment. */
void tools_append_list(struct buffer *out);
