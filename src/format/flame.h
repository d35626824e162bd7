/* A flame graph in SVG, with its root at the top, for web/src/flame/offline.ts to work on. */
#pragma once

#include "base/buffer.h"
#include "format/heading.h"
#include "profile/difference.h"

extern const char flame_script[];
extern const char flame_style[];

/* With a heading these append a whole file. With NULL, they append an element for a page that has
 * the script and the style. */
void flame_append(struct buffer *out, const struct report *report, const struct heading *heading);
/* A frame is as wide as the mean of its two shares, so what has gone still shows. */
void flame_append_difference(struct buffer *out, const struct difference *difference,
                             const struct heading *heading);
