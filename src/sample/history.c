#include "sample/history.h"

#include "base/clock.h"

#include <stdio.h>
#include <sys/sysmacros.h>

/* File times come from a coarse clock, and may be set by another machine's. */
static const uint64_t FILE_TIME_SLACK_NS = NS_PER_MS;

struct task_id perf_record_read_task(struct reader *reader)
{
    uint32_t pid = reader_u32(reader);
    uint32_t tid = reader_u32(reader);

    /* In the last moments of its exit a task has no ids. */
    return pid == UINT32_MAX || tid == UINT32_MAX ? (struct task_id){0}
                                                  : (struct task_id){pid, tid};
}

struct perf_event_attr history_attributes(void)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
    };
}

uint64_t history_time(const struct perf_event_header *header)
{
    return perf_record_last_word(header);
}

static void decode_file(struct reader *body, struct code_range *range)
{
    uint32_t device_major = reader_u32(body);
    uint32_t device_minor = reader_u32(body); /* musl's makedev evaluates its arguments twice */

    range->device = makedev(device_major, device_minor);
    range->inode = reader_u64(body);
    range->generation = reader_u64(body);
    reader_u64(body); /* protection and flags */
}

static void decode_map(struct reader *body, struct record_batch *batch, struct record *record)
{
    struct code_range *range = &record->map.range;

    record->type = RECORD_MAP;
    record->task = perf_record_read_task(body);
    range->start = reader_u64(body);
    range->end = range->start + reader_u64(body);
    range->offset = reader_u64(body);
    if (!record->map.lacks_inode)
        decode_file(body, range);

    const char *path = reader_string(body);

    record->map.path = record_batch_store(batch, path, strlen(path) + 1);
}

static void decode_cgroup(struct reader *body, struct record_batch *batch, struct record *record)
{
    record->type = RECORD_CGROUP;
    record->cgroup.id = reader_u64(body);

    const char *path = reader_string(body);

    record->cgroup.path = record_batch_store(batch, path, strlen(path) + 1);
}

bool history_decode(const struct perf_event_header *header, struct record_batch *batch,
                    struct record *record)
{
    struct reader body = perf_record_body(header);

    switch (header->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        record->map.lacks_inode = header->type == PERF_RECORD_MMAP;
        decode_map(&body, batch, record);
        return true;
    case PERF_RECORD_COMM:
        record->type = header->misc & PERF_RECORD_MISC_COMM_EXEC ? RECORD_EXEC : RECORD_RENAME;
        record->task = perf_record_read_task(&body);
        snprintf(record->name, sizeof(record->name), "%s", reader_string(&body));
        return true;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        record->type = header->type == PERF_RECORD_FORK ? RECORD_FORK : RECORD_EXIT;
        record->task.pid = reader_u32(&body);
        record->parent.pid = reader_u32(&body);
        record->task.tid = reader_u32(&body);
        record->parent.tid = reader_u32(&body);
        return true;
    case PERF_RECORD_CGROUP:
        decode_cgroup(&body, batch, record);
        return true;
    case PERF_RECORD_LOST:
        record->type = RECORD_HISTORY_LOST;
        return true;
    default:
        return false;
    }
}

bool history_decode_switch(const struct perf_event_header *header, struct record *record)
{
    struct reader body = perf_record_body(header);

    if (header->type == PERF_RECORD_SWITCH_CPU_WIDE)
        reader_u64(&body); /* the other task */
    else if (header->type != PERF_RECORD_SWITCH)
        return false;
    record->type = RECORD_SWITCH;
    record->task = perf_record_read_task(&body);
    record->wait.state = WAIT_NONE;
    if (header->misc & PERF_RECORD_MISC_SWITCH_OUT)
        record->wait.state =
            header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? WAIT_CPU : WAIT_SLEEP;
    return true;
}

static void apply_map(struct tracker *tracker, const struct record_batch *batch,
                      const struct record *record)
{
    struct code_range range = record->map.range;
    uint64_t age_ns = clock_now(CLOCK_MONOTONIC) - record->time_ns;

    range.path = record_batch_bytes(batch, record->map.path);
    if (record->map.lacks_inode)
        proc_find_mapped_inode(record->task.tid, &range);
    tracker_on_map(tracker, record->task, &range,
                   clock_now(CLOCK_REALTIME) - age_ns + FILE_TIME_SLACK_NS);
}

void history_apply(struct tracker *tracker, const struct record_batch *batch,
                   const struct record *record)
{
    switch (record->type) {
    case RECORD_SAMPLE:
    case RECORD_WAIT:
    case RECORD_SWITCH:
    case RECORD_CGROUP:
        break;
    case RECORD_MAP:
        apply_map(tracker, batch, record);
        break;
    case RECORD_FORK:
        tracker_on_fork(tracker, record->parent, record->task);
        break;
    case RECORD_EXEC:
        tracker_on_exec(tracker, record->task, record->name);
        break;
    case RECORD_RENAME:
        tracker_on_rename(tracker, record->task, record->name);
        break;
    case RECORD_EXIT:
        tracker_on_exit(tracker, record->task);
        break;
    case RECORD_HISTORY_LOST:
        tracker_resynchronise(tracker);
        break;
    }
}
