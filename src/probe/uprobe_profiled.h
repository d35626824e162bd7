/* A function as a profile knows it: by the file offset of any of its instructions, and by the
 * build. It needs no symbols. */
#pragma once

#include "probe/user_site.h"

/* Whether the pattern is BINARY:entering:OFFSET[@BUILD], or has `leaving` there. */
bool uprobe_is_profiled(const struct probe_search *search);
struct error *uprobe_expand_profiled(struct probe_search *search) MUST_CHECK;
