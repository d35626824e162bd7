/* The kernel's page allocation flags by name, for %gr. */
#pragma once

#include "base/buffer.h"

void append_gfp_flags(struct buffer *out, uint64_t flags);
