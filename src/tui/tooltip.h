/* A box with all that is known about one block of the flame view. */
#pragma once

#include "tui/widgets.h"

struct tooltip {
    uint32_t node;
    uint32_t root; /* of the view */
    uint32_t line; /* a location, or 0 */
    int x;         /* what it points at, and does not cover */
    int y;
};

void tooltip_draw(struct app *app, const struct tooltip *tooltip, struct area area);
