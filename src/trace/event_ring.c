#include "trace/event_ring.h"

#include "compile/plan.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SMALLEST_RING = 16 * KIB,
    /* For probes whose events are read as they come: room for so many, within these bounds. */
    STREAM_EVENTS = 4096,
    SMALLEST_STREAM_RING = MIB,
    LARGEST_STREAM_RING = 4 * MIB,
    /* For a loop that runs to its end before anything is read. */
    BURST_RING = 16 * MIB,
    LARGEST_RING = 1024 * MIB,
    FEWEST_EVENTS = 16,
};

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static size_t record_size(size_t event_size)
{
    return (BPF_RINGBUF_HDR_SZ + event_size + 7) & ~(size_t)7;
}

static size_t largest_record(const struct plan *plan)
{
    size_t payload = 2 * sizeof(uint64_t);

    for (size_t i = 0; i < plan->action_count; i++)
        if (plan->actions[i].payload && plan->actions[i].payload->size > payload)
            payload = plan->actions[i].payload->size;
    return record_size(sizeof(uint64_t) + payload);
}

static bool may_lose_events(const struct plan *plan)
{
    for (size_t i = 0; i < plan->action_count; i++)
        if (plan->actions[i].kind < ACTION_PRINT_MAP)
            return true;
    return false;
}

struct sending {
    size_t sites;
    bool may_repeat; /* in one run */
};

static struct sending find_sending(const struct ebpf_code *code)
{
    struct sending sending = {.may_repeat = code->function_count > 1};

    for (size_t i = 0; i < code->count; i++) {
        const struct bpf_insn *instruction = &code->instructions[i];
        unsigned class = BPF_CLASS(instruction->code);

        if (instruction->code == (BPF_JMP | BPF_CALL) && instruction->src_reg == 0)
            sending.sites += instruction->imm == BPF_FUNC_ringbuf_output ||
                             instruction->imm == BPF_FUNC_ringbuf_reserve;
        else if (class == BPF_JMP || class == BPF_JMP32)
            sending.may_repeat |= instruction->off < 0;
    }
    return sending;
}

static size_t bytes_needed(const struct program *program, size_t record)
{
    struct sending sending = find_sending(&program->code);
    enum probe_kind kind = program->points.items[0].kind;
    size_t stream = record * STREAM_EVENTS;

    if (!sending.sites)
        return 0;
    if (kind == PROBE_ITERATOR)
        return BURST_RING;
    if (kind == PROBE_BEGIN || kind == PROBE_END || kind == PROBE_SELF || kind == PROBE_TEST)
        return sending.may_repeat ? BURST_RING : 2 * sending.sites * record;
    if (sending.may_repeat || stream > LARGEST_STREAM_RING)
        return LARGEST_STREAM_RING;
    return stream < SMALLEST_STREAM_RING ? SMALLEST_STREAM_RING : stream;
}

static uint64_t wanted_size(const struct plan *plan)
{
    uint64_t pages = plan->config.perf_rb_pages;
    size_t record = largest_record(plan), of_begin = 0, wanted = record * FEWEST_EVENTS;

    if (pages)
        return pages < LARGEST_RING / page_size() ? pages * page_size() : LARGEST_RING;
    if (!may_lose_events(plan))
        return SMALLEST_RING;
    for (size_t i = 0; i < plan->program_count; i++) {
        size_t needed = bytes_needed(&plan->programs[i], record);

        /* Nothing is read between one begin probe and the next. */
        if (plan->programs[i].points.items[0].kind == PROBE_BEGIN) {
            of_begin += needed;
            needed = of_begin < BURST_RING ? of_begin : BURST_RING;
        }
        if (needed > wanted)
            wanted = needed;
    }
    return wanted < SMALLEST_RING ? SMALLEST_RING : wanted;
}

size_t event_ring_choose_size(const struct plan *plan)
{
    uint64_t wanted = wanted_size(plan);
    size_t size = page_size();

    while (size < wanted && size < LARGEST_RING)
        size *= 2;
    return size;
}

struct error *event_ring_open(struct event_ring *ring, int fd, size_t size, const struct plan *plan)
{
    return event_ring_map(ring, fd, size, largest_record(plan) - BPF_RINGBUF_HDR_SZ);
}

struct error *event_ring_map(struct event_ring *ring, int fd, size_t size, size_t largest_event)
{
    /* The kernel offers the data twice in a row. Only one event can reach into the second copy, and
     * every page that is mapped counts as ours. */
    size_t overhang = record_size(largest_event) < size ? record_size(largest_event) : size;
    size_t page = page_size(), mapped_size = page + size + overhang;
    void *consumer = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    uint8_t *producer = mmap(NULL, mapped_size, PROT_READ, MAP_SHARED, fd, (off_t)page);

    if (consumer == MAP_FAILED || producer == MAP_FAILED) {
        struct error *error = error_system(errno, "cannot map the ring buffer");

        if (consumer != MAP_FAILED)
            munmap(consumer, page);
        if (producer != MAP_FAILED)
            munmap(producer, mapped_size);
        return error;
    }
    *ring = (struct event_ring){
        .consumer_position = consumer,
        .producer_position = (const void *)producer,
        .data = producer + page,
        .size = size,
        .mapped_size = mapped_size,
    };
    return NULL;
}

void event_ring_close(struct event_ring *ring)
{
    if (ring->data) {
        munmap(ring->consumer_position, page_size());
        munmap((void *)ring->producer_position, ring->mapped_size);
    }
    *ring = (struct event_ring){0};
}

size_t event_ring_refresh(struct event_ring *ring)
{
    if (ring->data)
        ring->end = __atomic_load_n(ring->producer_position, __ATOMIC_ACQUIRE);
    return ring->end - ring->position;
}

const uint8_t *event_ring_next(struct event_ring *ring)
{
    while (ring->position != ring->end) {
        const uint8_t *record = ring->data + (ring->position & (ring->size - 1));
        uint32_t header = __atomic_load_n((const uint32_t *)(const void *)record, __ATOMIC_ACQUIRE);

        if (header & BPF_RINGBUF_BUSY_BIT)
            break;
        ring->position += record_size(header & ~(uint32_t)BPF_RINGBUF_DISCARD_BIT);
        if (!(header & BPF_RINGBUF_DISCARD_BIT))
            return record + BPF_RINGBUF_HDR_SZ;
    }
    return NULL;
}

void event_ring_release(struct event_ring *ring)
{
    if (ring->data)
        __atomic_store_n(ring->consumer_position, ring->position, __ATOMIC_SEQ_CST);
}
