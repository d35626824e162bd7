#include "trace/print/chart.h"
#include "trace/print/words.h"

enum {
    RANGE_WIDTH = 16,
    COUNT_WIDTH = 8,
    BAR_WIDTH = 52
};

/* Where bucket `index` ends and the next begins: `amount` times 1024 to the power `scale`. */
struct edge {
    int64_t amount;
    unsigned scale;
};

static struct edge power_edge(uint64_t index, uint32_t bits)
{
    uint64_t per_power = UINT64_C(1) << bits;
    unsigned group = (unsigned)(index >> bits);

    if (group == 0)
        return (struct edge){(int64_t)index, 0};

    unsigned power = group - 1;

    return (struct edge){(int64_t)((per_power + (index & (per_power - 1))) << power % 10),
                         power / 10};
}

static struct edge linear_edge(const struct script_map *map, uint64_t index)
{
    struct edge edge = {(int64_t)((uint64_t)map->minimum + index * (uint64_t)map->step), 0};

    while (map->step % 1024 == 0 && edge.amount && edge.amount % 1024 == 0 && edge.scale < 2)
        edge = (struct edge){edge.amount / 1024, edge.scale + 1};
    return edge;
}

static struct edge edge_after(const struct script_map *map, uint64_t bucket)
{
    return map->value->kind == TYPE_HIST ? power_edge(bucket, map->bits) : linear_edge(map, bucket);
}

static uint64_t edge_number(struct edge edge)
{
    return (uint64_t)edge.amount << 10 * edge.scale;
}

static bool is_open_ended(const struct script_map *map, uint64_t bucket)
{
    return map->value->kind == TYPE_LHIST &&
           bucket > ((uint64_t)map->maximum - (uint64_t)map->minimum) / (uint64_t)map->step;
}

static void append_edge(struct buffer *out, struct edge edge)
{
    append_integer(out, (uint64_t)edge.amount, true);
    if (edge.scale)
        buffer_append_byte(out, "KMGTPE"[edge.scale - 1]);
}

static void append_range(struct buffer *out, const struct script_map *map, uint64_t bucket)
{
    struct edge high = edge_after(map, bucket);

    if (bucket == 0) {
        buffer_append_string(out, "(..., ");
        append_edge(out, high);
        buffer_append_byte(out, ')');
        return;
    }

    struct edge low = edge_after(map, bucket - 1);

    buffer_append_byte(out, '[');
    append_edge(out, low);
    if (is_open_ended(map, bucket)) {
        buffer_append_string(out, ", ...)");
    } else if (edge_number(high) - edge_number(low) == 1) {
        buffer_append_byte(out, ']');
    } else {
        buffer_append_string(out, ", ");
        append_edge(out, high);
        buffer_append_byte(out, ')');
    }
}

static void append_bar(struct buffer *out, const struct script_map *map, uint64_t bucket,
                       uint64_t count, uint64_t largest)
{
    size_t start = out->size;

    append_range(out, map, bucket);
    align_left(out, start, RANGE_WIDTH);
    start = out->size;
    append_integer(out, count, false);
    align_right(out, start, COUNT_WIDTH, ' ');
    buffer_append_string(out, " |");
    start = out->size;

    /* In single precision, which rounds as bpftrace's bars do. */
    append_repeated(out, '@', largest ? (size_t)((float)count / (float)largest * BAR_WIDTH) : 0);
    align_left(out, start, BAR_WIDTH);
    buffer_append_string(out, "|\n");
}

static void append_json_bucket(struct buffer *out, const struct script_map *map, uint64_t bucket,
                               uint64_t count)
{
    bool is_signed = map->value->kind == TYPE_LHIST || bucket == 0;

    buffer_append_byte(out, '{');
    if (bucket > 0) {
        buffer_append_string(out, "\"min\": ");
        append_json_integer(out, edge_number(edge_after(map, bucket - 1)), is_signed);
        buffer_append_string(out, ", ");
    }
    if (!is_open_ended(map, bucket)) {
        buffer_append_string(out, "\"max\": ");
        append_json_integer(out, edge_number(edge_after(map, bucket)) - 1, is_signed);
        buffer_append_string(out, ", ");
    }
    buffer_append_string(out, "\"count\": ");
    append_integer(out, count, false);
    buffer_append_byte(out, '}');
}

/* From the first cell to the last, with the empty buckets between them. */
static void append_buckets(struct buffer *out, const struct script_map *map,
                           const struct cell *cell, const struct cell *last, struct style style)
{
    uint64_t divisor = map->value->kind == TYPE_HIST ? style.divisor : 1;
    uint64_t largest = 0;

    for (const struct cell *other = cell; other <= last; other++)
        if (cell_count_value(other) > largest)
            largest = cell_count_value(other);
    for (uint64_t bucket = cell->bucket; bucket <= last->bucket; bucket++) {
        uint64_t count =
            bucket == cell->bucket ? divide(cell_count_value(cell++), divisor, false) : 0;

        if (!style.is_json) {
            append_bar(out, map, bucket, count, divide(largest, divisor, false));
            continue;
        }
        append_json_bucket(out, map, bucket, count);
        if (bucket < last->bucket)
            buffer_append_byte(out, ',');
    }
}

void append_histogram(struct buffer *out, const struct script_map *map, const struct row *row,
                      struct style style)
{
    const struct cell *first = row->cells;
    const struct cell *end = row->cells + row->cell_count;

    while (first < end && cell_count_value(first) == 0)
        first++;
    while (first < end && cell_count_value(end - 1) == 0)
        end--;
    if (style.is_json)
        buffer_append_byte(out, '[');
    if (first < end)
        append_buckets(out, map, first, end - 1, style);
    if (style.is_json)
        buffer_append_byte(out, ']');
}
