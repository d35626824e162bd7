#include "import/perf_data/order.h"

static const size_t HELD_SIZE_LIMIT = 40 * MIB;

static size_t size_of(const struct held_record *held)
{
    const size_t allocation_overhead = 16;

    return 2 * sizeof(*held) + reader_left(&held->record.body) + allocation_overhead;
}

static void release(struct record_order *order, struct held_record *held)
{
    order->held_size -= size_of(held);
    free((void *)held->record.body.start);
}

void record_order_deinit(struct record_order *order)
{
    VECTOR_EACH (held, &order->held)
        release(order, held);
    VECTOR_FREE(&order->held);
}

static bool is_earlier(const struct held_record *a, const struct held_record *b)
{
    return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->arrival < b->arrival;
}

/* The records are a heap, with the earliest first. */
static void place_upwards(struct held_record *heap, size_t at, struct held_record placed)
{
    for (; at > 0 && is_earlier(&placed, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = placed;
}

static struct error *pass_earliest(struct record_order *order)
{
    struct held_record *heap = order->held.items;
    struct held_record earliest = heap[0];
    size_t count = --order->held.count;
    size_t at = 0;

    for (size_t child = 1; child < count; at = child, child = 2 * child + 1) {
        child += child + 1 < count && is_earlier(&heap[child + 1], &heap[child]);
        heap[at] = heap[child];
    }
    place_upwards(heap, at, heap[count]);

    struct error *error = order->sink(order->context, earliest.record, earliest.time_ns);

    release(order, &earliest);
    return error;
}

static struct error *pass_until(struct record_order *order, uint64_t time_ns)
{
    while (order->held.count > 0 && order->held.items[0].time_ns <= time_ns)
        TRY(pass_earliest(order));
    return NULL;
}

struct error *record_order_add(struct record_order *order, struct perf_record record,
                               uint64_t time_ns)
{
    size_t size = reader_left(&record.body);
    struct held_record held = {time_ns, order->arrivals++, record};

    held.record.body =
        reader_of(memcpy(xmalloc(size), record.body.at, size), size, record.body.big_endian);
    VECTOR_RESERVE(&order->held, order->held.count + 1);
    place_upwards(order->held.items, order->held.count++, held);
    order->held_size += size_of(&held);
    order->misplaced += record.type != PERF_RECORD_SAMPLE && time_ns < order->forced_ns;
    if (time_ns > order->newest_ns)
        order->newest_ns = time_ns;
    while (order->held_size > HELD_SIZE_LIMIT) {
        order->forced_ns = order->held.items[0].time_ns;
        TRY(pass_earliest(order));
    }
    return NULL;
}

struct error *record_order_end_round(struct record_order *order)
{
    uint64_t safe_ns = order->safe_ns;

    order->safe_ns = order->newest_ns;
    return pass_until(order, safe_ns);
}

struct error *record_order_finish(struct record_order *order)
{
    return pass_until(order, UINT64_MAX);
}
