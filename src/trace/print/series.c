#include "base/clock.h"
#include "trace/print/chart.h"
#include "trace/print/words.h"

enum {
    GRAPH_WIDTH = 53,
    LOW_LABEL_WIDTH = 21
};

struct time_unit {
    uint64_t at_least; /* nanoseconds between two lines */
    const char *heading;
    const char *format;
    size_t width;
};

static const struct time_unit UNITS[] = {
    {NS_PER_SECOND, "hh:mm:ss", "%H:%M:%S", 8},
    {NS_PER_MS, "hh:mm:ss.ms", "%H:%M:%S.%l", 12},
    {NS_PER_US, "hh:mm:ss.μs", "%H:%M:%S.%f", 15},
    {0, "hh:mm:ss.ns", "%H:%M:%S.%k", 18},
};

struct point {
    uint64_t epoch;
    uint64_t rank; /* its value, in a form that sorts and subtracts the same for either sign */
};

struct series {
    VECTOR(struct point) points; /* by epoch */
    uint64_t interval;
    uint64_t last_epoch;
    bool is_signed;
    uint64_t low, high; /* the ranks at the two sides of the graph */
};

uint64_t series_last_epoch(const struct table *table)
{
    uint64_t last = 0;

    VECTOR_EACH (cell, &table->cells)
        if (cell_series_value(cell).epoch > last)
            last = cell_series_value(cell).epoch;
    return last;
}

static int compare_points(const void *left, const void *right)
{
    return COMPARE(((const struct point *)left)->epoch, ((const struct point *)right)->epoch);
}

static void collect_points(struct series *series, const struct script_map *map,
                           const struct row *row)
{
    for (size_t i = 0; series->last_epoch && i < row->cell_count; i++) {
        struct tseries_value bucket = cell_series_value(&row->cells[i]);
        uint64_t value = bucket.epoch ? bucket.value : 0;

        if (map->aggregation == SERIES_AVG)
            value = divide(value, bucket.count, series->is_signed);
        if (series->last_epoch - bucket.epoch < map->bucket_count)
            VECTOR_PUSH(&series->points,
                        (struct point){bucket.epoch, rank_of(value, series->is_signed)});
    }
    VECTOR_SORT(&series->points, compare_points);
}

static void choose_scale(struct series *series)
{
    series->low = UINT64_MAX;
    VECTOR_EACH (point, &series->points) {
        series->low = point->rank < series->low ? point->rank : series->low;
        series->high = point->rank > series->high ? point->rank : series->high;
    }
    if (series->low == series->high) {
        series->low -= series->low > 0;
        series->high += series->high < UINT64_MAX;
    }
}

static void append_rank(struct buffer *out, const struct series *series, uint64_t rank)
{
    append_integer(out, rank_of(rank, series->is_signed), series->is_signed);
}

static void append_scale(struct buffer *out, const struct series *series, size_t margin)
{
    append_repeated(out, ' ', margin);

    size_t start = out->size;

    append_rank(out, series, series->low);
    align_left(out, start, LOW_LABEL_WIDTH);
    start = out->size;
    append_rank(out, series, series->high);
    align_right(out, start, GRAPH_WIDTH - LOW_LABEL_WIDTH, ' ');
    buffer_append_byte(out, '\n');
}

static void append_rule(struct buffer *out, const char *heading, size_t margin, char corner)
{
    buffer_printf(out, "%-*s%c", (int)margin, heading, corner);
    append_repeated(out, '_', GRAPH_WIDTH - 2);
    buffer_printf(out, "%c\n", corner);
}

static size_t column_of(const struct series *series, uint64_t rank, float columns)
{
    size_t column =
        (size_t)(columns * (float)(rank - series->low) / (float)(series->high - series->low));

    return column < GRAPH_WIDTH ? column : GRAPH_WIDTH - 1;
}

/* `point` is NULL for an interval with no value. */
static void append_plot(struct buffer *out, const struct series *series, const struct point *point)
{
    uint64_t zero = rank_of(0, series->is_signed);
    char line[GRAPH_WIDTH];

    memset(line, ' ', sizeof(line));
    if (series->low < zero && zero < series->high)
        line[column_of(series, zero, GRAPH_WIDTH)] = '.';
    line[0] = line[GRAPH_WIDTH - 1] = '|';
    if (point)
        line[column_of(series, point->rank, GRAPH_WIDTH - 1)] = '*';
    buffer_printf(out, " %.*s ", GRAPH_WIDTH, line);
    if (point)
        append_rank(out, series, point->rank);
    buffer_append_string(out, point ? "\n" : "-\n");
}

static void append_graph(struct host_names *names, struct buffer *out, struct series *series)
{
    const struct point *next = series->points.items;
    const struct point *end = next + series->points.count;
    uint64_t first_epoch = next->epoch;
    const struct time_unit *unit = UNITS;

    while (unit->at_least > (first_epoch < series->last_epoch ? series->interval : 0))
        unit++;
    choose_scale(series);
    append_scale(out, series, unit->width + 1);
    append_rule(out, unit->heading, unit->width + 1, '|');
    for (uint64_t line = 0; line <= series->last_epoch - first_epoch; line++) {
        uint64_t epoch = first_epoch + line;
        const struct point *point = NULL;

        while (next < end && next->epoch == epoch)
            point = next++;
        host_append_fine_time(names, out, unit->format, epoch * series->interval);
        append_plot(out, series, point);
    }
    append_rule(out, "", unit->width + 1, 'v');
    append_scale(out, series, unit->width + 1);
}

static void append_json_points(struct host_names *names, struct buffer *out,
                               const struct series *series)
{
    buffer_append_byte(out, '[');
    VECTOR_EACH (point, &series->points) {
        if (point != series->points.items)
            buffer_append_byte(out, ',');
        buffer_append_string(out, "{\"interval_start\":\"");
        host_append_fine_time(names, out, "%Y-%m-%d %H:%M:%S.%k", point->epoch * series->interval);
        buffer_append_string(out, "\",\"value\":");
        append_rank(out, series, point->rank);
        buffer_append_byte(out, '}');
    }
    buffer_append_byte(out, ']');
}

void append_series(struct speller *speller, struct buffer *out, const struct script_map *map,
                   const struct row *row, uint64_t last_epoch, struct style style)
{
    struct series series = {
        .interval = map->interval, .last_epoch = last_epoch, .is_signed = map->value->is_signed};

    collect_points(&series, map, row);
    if (style.is_json)
        append_json_points(&speller->names, out, &series);
    else if (series.points.count == 0)
        buffer_append_string(out, "<no data>");
    else
        append_graph(&speller->names, out, &series);
    VECTOR_FREE(&series.points);
}
