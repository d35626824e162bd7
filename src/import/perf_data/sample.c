#include "import/perf_data/sample.h"

enum {
    WORD = sizeof(uint64_t),
    FORMAT_LOST = 1 << 4,
    BRANCH_HARDWARE_INDEX = 1 << 17,
    BRANCH_COUNTERS = 1 << 19,
};

static size_t size_of_fields(uint64_t present, uint64_t fields)
{
    return (size_t)__builtin_popcountll(present & fields) * WORD;
}

static uint64_t word_at(struct reader body, size_t offset)
{
    reader_seek(&body, offset);
    return reader_u64(&body);
}

static struct reader take_array(struct reader *body, uint64_t count, size_t item_size)
{
    return reader_slice(body, count <= UINT32_MAX ? count * item_size : UINT64_MAX);
}

/* The records that perf makes up have the id 0, and count as the first event's. */
static bool find_event(const struct perf_run *run, uint64_t id, size_t *event)
{
    const struct map_entry *entry = map_find(&run->events_by_id, id);

    *event = entry ? entry->number : 0;
    return entry || id == 0 || run->events.count == 1;
}

/* perf sees to it that the id has the same place in the samples of all events. */
static uint64_t id_of_sample(uint64_t type, struct reader body)
{
    if (type & PERF_SAMPLE_IDENTIFIER)
        return word_at(body, 0);
    if (!(type & PERF_SAMPLE_ID))
        return 0;
    return word_at(body, size_of_fields(type, PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                                  PERF_SAMPLE_ADDR));
}

static void read_counters(uint64_t format, struct reader *body, struct perf_sample *sample)
{
    size_t times_size =
        size_of_fields(format, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
    uint64_t count = 1;

    if (format & PERF_FORMAT_GROUP) {
        count = reader_u64(body);
        reader_bytes(body, times_size);
        times_size = 0;
    }
    sample->id_offset = WORD + times_size;
    sample->counter_size = sample->id_offset + size_of_fields(format, PERF_FORMAT_ID | FORMAT_LOST);

    struct reader counters = take_array(body, count, sample->counter_size);

    if (format & PERF_FORMAT_ID)
        sample->counters = counters;
}

static void read_branches(uint64_t type, struct reader *body, struct perf_sample *sample)
{
    uint64_t count = reader_u64(body);

    reader_bytes(body, size_of_fields(type, BRANCH_HARDWARE_INDEX));
    sample->branches = take_array(body, count, sizeof(struct perf_branch_entry));
    take_array(body, count, size_of_fields(type, BRANCH_COUNTERS));
}

static void read_stack(struct reader *body, struct perf_sample *sample)
{
    uint64_t size = reader_u64(body);
    struct reader room = reader_slice(body, size);
    uint64_t used = size ? reader_u64(body) : 0;

    sample->stack = reader_slice(&room, used);
    sample->is_stack_full = size > 0 && used == size;
}

static void read_call_fields(const struct recorded_event *event, struct reader *body,
                             struct perf_sample *sample)
{
    uint64_t type = event->sample_type;

    if (type & PERF_SAMPLE_CALLCHAIN)
        sample->chain = take_array(body, reader_u64(body), WORD);
    if (type & PERF_SAMPLE_RAW)
        reader_bytes(body, reader_u32(body));
    if (type & PERF_SAMPLE_BRANCH_STACK)
        read_branches(event->branch_sample_type, body, sample);
    if (type & PERF_SAMPLE_REGS_USER)
        sample->registers_abi = reader_u64(body);
    if (sample->registers_abi)
        sample->registers = reader_slice(body, size_of_fields(event->user_registers, UINT64_MAX));
    if (type & PERF_SAMPLE_STACK_USER)
        read_stack(body, sample);
}

bool perf_sample_parse(const struct perf_run *run, struct reader body, struct perf_sample *sample)
{
    struct reader none = reader_of(NULL, 0, body.big_endian);

    *sample = (struct perf_sample){.pid = UINT32_MAX,
                                   .tid = UINT32_MAX,
                                   .counters = none,
                                   .chain = none,
                                   .branches = none,
                                   .registers = none,
                                   .stack = none};
    if (run->events.count == 0 ||
        !find_event(run, id_of_sample(run->events.items[0].sample_type, body), &sample->event))
        return false;

    const struct recorded_event *event = &run->events.items[sample->event];
    uint64_t type = event->sample_type;

    reader_bytes(&body, size_of_fields(type, PERF_SAMPLE_IDENTIFIER));
    sample->ip = type & PERF_SAMPLE_IP ? reader_u64(&body) : 0;
    if (type & PERF_SAMPLE_TID) {
        sample->pid = reader_u32(&body);
        sample->tid = reader_u32(&body);
    }
    sample->time_ns = type & PERF_SAMPLE_TIME ? reader_u64(&body) : NO_TIME;
    reader_bytes(&body, size_of_fields(type, PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
                                                 PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
    sample->period = type & PERF_SAMPLE_PERIOD ? reader_u64(&body)
                     : event->has_frequency    ? 1
                                               : event->period;
    if (type & PERF_SAMPLE_READ)
        read_counters(event->read_format, &body, sample);
    read_call_fields(event, &body, sample);
    return !body.failed;
}

struct perf_sample perf_trailer_parse(const struct perf_run *run, struct reader body)
{
    const uint64_t after_id = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
    struct perf_sample trailer = {.time_ns = NO_TIME};
    size_t size = reader_left(&body);

    if (run->events.count == 0 || !run->events.items[0].has_trailers)
        return trailer;

    uint64_t type = run->events.items[0].sample_type;

    if (type & PERF_SAMPLE_IDENTIFIER)
        find_event(run, word_at(body, size - WORD), &trailer.event);
    else if (type & PERF_SAMPLE_ID)
        find_event(run, word_at(body, size - size_of_fields(type, PERF_SAMPLE_ID | after_id)),
                   &trailer.event);
    type = run->events.items[trailer.event].sample_type;
    if (type & PERF_SAMPLE_TIME)
        trailer.time_ns = word_at(
            body, size - size_of_fields(type, PERF_SAMPLE_TIME | PERF_SAMPLE_ID | after_id));
    return trailer;
}
