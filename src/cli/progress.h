/* A bar on standard error while a long import runs, if that is a terminal. */
#pragma once

#include "import/import.h"

struct progress_bar {
    uint64_t due_ns;
    bool is_shown;
};

/* `bar` must outlive the import. */
struct import_progress progress_bar_start(struct progress_bar *bar);
/* Wipes it. */
void progress_bar_end(struct progress_bar *bar);
