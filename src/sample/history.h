/* perf's records of who runs what: forks, execs, mappings and exits. */
#pragma once

#include "sample/record.h"
#include "sys/perf_event.h"

struct perf_event_attr history_attributes(void);

static inline uint64_t perf_record_last_word(const struct perf_event_header *header)
{
    struct reader body = perf_record_body(header);

    reader_seek(&body, reader_left(&body) - sizeof(uint64_t));
    return reader_u64(&body);
}

/* The time of a record from an event with PERF_SAMPLE_TID, PERF_SAMPLE_TIME and `sample_id_all`. */
uint64_t history_time(const struct perf_event_header *header);
/* Fills all of `record` but its time. Returns false for a record of any other kind. */
bool history_decode(const struct perf_event_header *header, struct record_batch *batch,
                    struct record *record);
/* The same for a switch of threads. */
bool history_decode_switch(const struct perf_event_header *header, struct record *record);
/* Tells the tracker of a record that is not a sample. */
void history_apply(struct tracker *tracker, const struct record_batch *batch,
                   const struct record *record);

struct task_id perf_record_read_task(struct reader *reader);
