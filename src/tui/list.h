/* A selection in a list of rows that scrolls. */
#pragma once

#include "tui/input.h"
#include "tui/screen.h"

/* The rows of the screen that something may draw on. */
struct area {
    int top;
    int height;
};

/* All zeros is the first row. */
struct list {
    size_t selected;
    size_t first; /* that is visible */
    size_t count;
    struct area area;
};

/* Call before drawing: keeps the selection among `count` rows, and in sight. */
void list_fit(struct list *list, size_t count, struct area area);
/* One past the last visible row. */
size_t list_end(const struct list *list);
/* A pen at the start of a visible row, which is marked if it is selected. */
struct pen list_pen(const struct list *list, struct screen *screen, size_t row);

enum list_action {
    LIST_IGNORED,
    LIST_MOVED,
    LIST_OPENED, /* by Enter, the right arrow, or a click on the selected row */
};

enum list_action list_handle(struct list *list, const struct input *input);
