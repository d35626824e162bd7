#include "service/over_time.h"

/* A view's time, in equal slots. */
struct time_grid {
    struct time_range time;
    size_t count;
    double slots_per_ns;
};

struct column {
    uint64_t first_ns;
    uint64_t last_ns;
    uint64_t end_ns; /* where samples are stretches of time; else 0 */
    uint64_t samples;
    uint32_t key; /* the leader in a vote, in which each other key cancels one of its own */
    uint64_t lead;
    uint32_t row;
};

static struct time_grid grid_of(const struct view *view, size_t count)
{
    struct time_range time = view_time(view);
    uint64_t length_ns = time.to_ns - time.from_ns;

    return (struct time_grid){time, count, length_ns ? (double)count / (double)length_ns : 0};
}

static size_t slot_of(const struct time_grid *grid, uint64_t time_ns)
{
    /* Half a nanosecond keeps rounding from moving a sample that is on an edge. */
    double offset_ns = (double)(int64_t)((time_ns - grid->time.from_ns) & INT64_MAX) + 0.5;
    size_t slot = (size_t)(int64_t)(offset_ns * grid->slots_per_ns);

    return slot < grid->count ? slot : grid->count - 1;
}

/* By key: the rank of its thread, up to `limit`; or NO_RANK if the filter does not pass it. */
static uint32_t *rank_keys(const struct view_cursor *cursor, const struct thread_list *threads,
                           size_t limit)
{
    uint32_t *ranks = xcalloc(cursor->keys.count, sizeof(*ranks));

    for (size_t id = 0; id < cursor->keys.count; id++) {
        const struct sample_key *key = &cursor->keys.items[id];
        uint32_t rank =
            view_passes_key(cursor->view, key) ? threads->rank_of_row[key->thread] : NO_RANK;

        ranks[id] = rank == NO_RANK || rank < limit ? rank : (uint32_t)limit;
    }
    return ranks;
}

struct error *measure_activity(const struct view *view, const struct thread_list *threads,
                               size_t limit, size_t buckets, uint64_t *weights)
{
    SCOPED_VIEW_CURSOR(cursor, view);
    SCOPED_FREE uint32_t *ranks = rank_keys(&cursor, threads, limit);
    const struct time_grid grid = grid_of(view, buckets);
    bool sums_periods = tally_sums_periods(&view->analysis.tally);

    do {
        TRY(view_cursor_advance(&cursor));

        const struct sample_batch batch = cursor.batch;

        for (size_t i = 0; i < batch.count; i++) {
            uint32_t rank = ranks[batch.keys[i]];
            uint64_t time_ns = sample_batch_time_ns(&batch, i);

            if (rank != NO_RANK && range_holds(grid.time, time_ns))
                weights[rank * buckets + slot_of(&grid, time_ns)] +=
                    sums_periods ? sample_batch_period(&batch, i) : sample_batch_samples(&batch, i);
        }
    } while (cursor.batch.count);
    for (size_t i = 0; i < limit * buckets; i++)
        weights[limit * buckets + i % buckets] += weights[i];
    return NULL;
}

static void vote(struct column *column, uint32_t key, uint64_t time_ns, uint64_t length_ns)
{
    uint64_t votes = length_ns ? length_ns : 1;

    if (length_ns && time_ns + length_ns > column->end_ns)
        column->end_ns = time_ns + length_ns;
    if (column->samples++ == 0 || time_ns < column->first_ns)
        column->first_ns = time_ns;
    if (time_ns > column->last_ns)
        column->last_ns = time_ns;
    if (column->key == key) {
        column->lead += votes;
    } else if (column->lead >= votes) {
        column->lead -= votes;
    } else {
        column->key = key;
        column->lead = votes - column->lead;
    }
}

static struct error *fill_columns(const struct view *view, const struct outline *outline,
                                  const struct thread_list *threads, struct time_grid grid,
                                  struct column *columns)
{
    SCOPED_VIEW_CURSOR(cursor, view);
    SCOPED_FREE uint32_t *ranks = rank_keys(&cursor, threads, 1);
    const struct sample_batch *batch = &cursor.batch;
    const struct tally *tally = &view->analysis.tally;
    uint64_t unit_ns = event_has_waits(tally->profile, tally_event(tally)) ? NS_PER_US : 0;

    do {
        TRY(view_cursor_advance(&cursor));
        for (size_t i = 0; i < batch->count; i++) {
            uint64_t time_ns = sample_batch_time_ns(batch, i);

            if (ranks[batch->keys[i]] == 0 && range_holds(grid.time, time_ns))
                vote(&columns[slot_of(&grid, time_ns)], batch->keys[i], time_ns,
                     sample_batch_period(batch, i) * unit_ns);
        }
    } while (batch->count);
    for (struct column *column = columns; column < columns + grid.count; column++)
        if (column->samples)
            column->row = outline_row_of(outline, cursor.keys.items[column->key].stack,
                                         cursor.keys.items[column->key].thread);
    return NULL;
}

static int compare_gaps(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* How long a sample stands for: its period if that is a time, and else the usual gap. */
static uint64_t sample_length_ns(const struct tally *tally, const struct column *columns,
                                 size_t count)
{
    SCOPED_VECTOR(uint64_t) gaps = {0};

    if (tally->samples && tally->period / tally->samples >= NS_PER_US &&
        strcmp(profile_text(tally->profile, tally_event(tally).unit), "nanoseconds") == 0)
        return tally->period / tally->samples;
    for (size_t i = 1; i < count; i++)
        VECTOR_PUSH(&gaps, columns[i].first_ns - columns[i - 1].last_ns);
    VECTOR_SORT(&gaps, compare_gaps);
    return gaps.count ? gaps.items[gaps.count / 2] : NS_PER_MS;
}

/* Timers are never exact, so a sample that comes a little late leaves no gap. */
static struct time_range time_of_column(const struct column *column, const struct column *next,
                                        uint64_t length_ns, uint64_t end_ns)
{
    if (column->end_ns)
        length_ns = column->end_ns - column->last_ns;
    if (next && next->first_ns - column->last_ns <= length_ns + length_ns / 2)
        return (struct time_range){column->first_ns, next->first_ns};
    return (struct time_range){column->first_ns, length_ns < end_ns - column->last_ns
                                                     ? column->last_ns + length_ns
                                                     : end_ns};
}

/* Returns false when the chart is full. */
static bool draw_columns(struct flame_chart *chart, const struct outline *outline,
                         const struct column *columns, const struct time_range *times, size_t count,
                         size_t depth_limit)
{
    SCOPED_VECTOR(size_t) open = {0}; /* by depth: the box that the last column had */
    CLEANUP(name_path_deinit) struct name_path path = {0};

    chart->boxes.count = 0;
    for (size_t i = 0; i < count && chart->boxes.count <= CHART_BOX_LIMIT; i++) {
        outline_path(outline, columns[i].row, &path);

        size_t depth = 0;
        size_t end = path.names.count < depth_limit ? path.names.count : depth_limit;

        for (; depth < end && depth < open.count; depth++) {
            struct chart_box *box = &chart->boxes.items[open.items[depth]];

            if (box->time.to_ns != times[i].from_ns ||
                outline->names.items[box->name].text !=
                    outline->names.items[path.names.items[depth]].text)
                break;
            box->time.to_ns = times[i].to_ns;
        }
        for (open.count = depth; depth < end; depth++) {
            VECTOR_PUSH(&open, chart->boxes.count);
            VECTOR_PUSH(&chart->boxes,
                        (struct chart_box){(uint32_t)depth, path.names.items[depth], times[i]});
        }
    }
    return chart->boxes.count <= CHART_BOX_LIMIT;
}

struct error *flame_chart_init(struct flame_chart *chart, const struct view *view,
                               const struct outline *outline, const struct thread_list *threads,
                               size_t columns)
{
    struct time_grid grid = grid_of(view, columns);
    SCOPED_FREE struct column *filled = xcalloc(columns, sizeof(*filled));
    SCOPED_FREE struct time_range *times = xcalloc(columns, sizeof(*times));
    size_t count = 0;

    *chart = (struct flame_chart){0};
    TRY(fill_columns(view, outline, threads, grid, filled));
    for (size_t i = 0; i < columns; i++)
        if (filled[i].samples)
            filled[count++] = filled[i];

    uint64_t length_ns = sample_length_ns(&view->analysis.tally, filled, count);

    for (size_t i = 0; i < count; i++)
        times[i] = time_of_column(&filled[i], i + 1 < count ? &filled[i + 1] : NULL, length_ns,
                                  grid.time.to_ns);
    if (!draw_columns(chart, outline, filled, times, count, SIZE_MAX))
        draw_columns(chart, outline, filled, times, count, CHART_BOX_LIMIT / columns);
    return NULL;
}

void flame_chart_deinit(struct flame_chart *chart)
{
    VECTOR_FREE(&chart->boxes);
}
