/* Address ranges laid over one another, where the latest hides what is below it. Adding one takes
 * logarithmic time on average, and what is wholly hidden is soon forgotten. */
#pragma once

#include "base/vector.h"

#include <stdint.h>

struct overlay_span {
    uint64_t start;
    uint64_t end;
    uint64_t value;
};

/* All zeros is empty. */
struct overlay {
    VECTOR(struct overlay_span) spans; /* layer after layer, each sorted and without overlaps */
    VECTOR(size_t) layer_starts;       /* oldest first; each is over twice as large as the next */
};

void overlay_deinit(struct overlay *overlay);
void overlay_add(struct overlay *overlay, struct overlay_span span);
/* What shows at the address, which may be only a part of the span that was added. Or NULL. */
const struct overlay_span *overlay_find(const struct overlay *overlay, uint64_t address);
