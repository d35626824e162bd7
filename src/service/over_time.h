/* A view laid out along its time: how busy each thread was, and what one thread was running. */
#pragma once

#include "service/outline.h"
#include "service/thread_list.h"
#include "service/view.h"

/* `weights` has a row of `buckets` for each of the first `limit` threads, and then one for all. */
struct error *measure_activity(const struct view *view, const struct thread_list *threads,
                               size_t limit, size_t buckets, uint64_t *weights) MUST_CHECK;

struct chart_box {
    uint32_t depth;
    uint32_t name; /* of the outline */
    struct time_range time;
};

enum {
    CHART_BOX_LIMIT = 200000 /* deeper frames are left out, so as to stay below it */
};

struct flame_chart {
    VECTOR(struct chart_box) boxes; /* by start, and then by depth */
};

/* Of the heaviest thread. A column shows one of its stacks: that of most of its samples, if there
 * is one. Where the thread was not sampled there is a gap. */
struct error *flame_chart_init(struct flame_chart *chart, const struct view *view,
                               const struct outline *outline, const struct thread_list *threads,
                               size_t columns) MUST_CHECK;
void flame_chart_deinit(struct flame_chart *chart);
