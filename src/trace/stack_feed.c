#include "trace/stack_feed.h"

#include "base/clock.h"
#include "sys/host.h"

#include <errno.h>
#include <unistd.h>

enum {
    HISTORY_BUDGET = MIB,
    SMALLEST_HISTORY = 64 * KIB,
    /* For a probe that was preempted while it wrote a message. */
    WRITER_WAIT_US = 100,
    WRITER_WAITS = 1000,
};

struct error *stack_feed_open(struct stack_feed *feed, struct event_ring *messages,
                              bool needs_history)
{
    SCOPED_FREE struct cpu_list cpus = {0};
    struct perf_event_attr attributes = history_attributes();
    size_t size = HISTORY_BUDGET;

    feed->messages = messages;
    feed->clock_offset_ns = host_clock_offset_ns();
    if (needs_history)
        host_list_cpus(&cpus);
    while (size > SMALLEST_HISTORY && size * cpus.online.count > HISTORY_BUDGET)
        size /= 2;
    attributes.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    attributes.sample_id_all = attributes.watermark = attributes.wakeup_watermark = 1;
    VECTOR_EACH (cpu, &cpus.online) {
        struct perf_ring ring;

        if (!perf_ring_open_event(&ring, &attributes, (struct perf_scope){-1, *cpu, false}, size))
            return error_hint(error_system(errno, "cannot follow what processes map, which ustack "
                                                  "and usym need"),
                              "hotline doctor");
        VECTOR_PUSH(&feed->histories, ring);
    }
    return NULL;
}

static void drop_pieces(struct stack_feed *feed, uint16_t slot)
{
    SCOPED_FREE struct buffer *pieces = map_get_pointer(&feed->pieces, slot);

    if (pieces) {
        buffer_deinit(pieces);
        map_remove(&feed->pieces, slot);
    }
}

void stack_feed_close(struct stack_feed *feed)
{
    VECTOR_EACH (ring, &feed->histories)
        perf_ring_close(ring);
    VECTOR_FREE(&feed->histories);
    while (feed->pieces.count)
        drop_pieces(feed, (uint16_t)map_next(&feed->pieces, NULL)->key);
    map_deinit(&feed->pieces);
    buffer_deinit(&feed->scratch);
}

static void keep_piece(struct stack_feed *feed, const struct bpf_piece *piece)
{
    if (piece->kind == MESSAGE_FIRST_PIECE)
        drop_pieces(feed, piece->slot);

    struct map_entry *entry = map_insert(&feed->pieces, piece->slot);

    if (!entry->pointer)
        entry->pointer = xcalloc(1, sizeof(struct buffer));
    stack_piece_append(entry->pointer, piece->address, piece->data, piece->size);
}

static void keep_message(struct stack_feed *feed, const struct stack_message *message,
                         struct record_batch *batch)
{
    const struct buffer *pieces = map_get_pointer(&feed->pieces, message->slot);
    struct record record = {
        .type = RECORD_SAMPLE,
        .time_ns = message->time + (uint64_t)feed->clock_offset_ns,
        .task.pid = message->process % (1 << PROCESS_PID_BITS),
    };

    record.sample.state = record_batch_store(batch, message, sizeof(*message));
    record.sample.user_frames =
        record_batch_store(batch, message + 1, message->count * sizeof(uint64_t));
    record.sample.python_frames =
        record_batch_store(batch, (const uint64_t *)(message + 1) + message->count,
                           message->python_count * sizeof(uint64_t));
    if (pieces && message->has_pieces)
        record.sample.pieces = record_batch_store(batch, pieces->data, pieces->size);
    drop_pieces(feed, message->slot);
    VECTOR_PUSH(&batch->records, record);
}

static void take_messages(struct stack_feed *feed, struct record_batch *batch, uint64_t until_ns)
{
    struct event_ring *ring = feed->messages;

    event_ring_refresh(ring);
    for (int waits = 0; ring->position != ring->end && waits < WRITER_WAITS;) {
        uint64_t position = ring->position;
        const struct stack_message *message = (const void *)event_ring_next(ring);

        if (!message) {
            usleep(WRITER_WAIT_US);
            waits++;
        } else if (message->kind < MESSAGE_KERNEL_STACK) {
            keep_piece(feed, (const void *)message);
        } else if (message->time + (uint64_t)feed->clock_offset_ns < until_ns) {
            keep_message(feed, message, batch);
        } else {
            ring->position = position;
            break;
        }
    }
    event_ring_release(ring);
}

static void take_history(struct stack_feed *feed, struct perf_ring *ring,
                         struct record_batch *batch, uint64_t until_ns)
{
    perf_ring_refresh(ring);
    for (const struct perf_event_header *header; (header = perf_ring_peek(ring, &feed->scratch));
         ring->position += header->size) {
        struct record record = {.time_ns = history_time(header) + (uint64_t)feed->clock_offset_ns};

        if (record.time_ns >= until_ns)
            break;
        if (history_decode(header, batch, &record))
            VECTOR_PUSH(&batch->records, record);
    }
    perf_ring_release(ring);
}

/* Whatever caused a message from before now was recorded before now, on whichever CPU. */
void stack_feed_take(struct stack_feed *feed, struct record_batch *batch)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);

    batch->records.count = batch->bytes.size = 0;
    take_messages(feed, batch, now);
    VECTOR_EACH (ring, &feed->histories)
        take_history(feed, ring, batch, now);
    record_batch_sort(batch);
}
