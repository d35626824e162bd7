/* What a picture or a page says above its content. The texts are not yet printable. */
#pragma once

#include "base/arena.h"
#include "format/format.h"

struct heading {
    const char *title;
    VECTOR(const char *) lines;
    VECTOR(const char *) notes;
    struct arena texts;
};

/* With a title and a summary, and no notes. */
struct heading heading_of_report(const struct report *report, const char *default_title);
void heading_deinit(struct heading *heading);

/* A `caveat_sink`, whose context is the heading. */
void heading_add_note(void *context, const char *sentence);
