/* perf's records of who runs what: forks, execs, mappings and exits. */
#pragma once

#include "base/reader.h"
#include "sample/record.h"
#include "sys/perf_event.h"

struct perf_event_attr history_attributes(void);

/* The time of a record from an event with PERF_SAMPLE_TID, PERF_SAMPLE_TIME and `sample_id_all`. */
uint64_t history_time(const struct perf_event_header *header);
/* Fills all of `record` but its time. Returns false for a record of any other kind. */
bool history_decode(const struct perf_event_header *header, struct batch *batch,
                    struct record *record);
/* Tells the tracker of a record that is not a sample. */
void history_apply(struct tracker *tracker, const struct batch *batch, const struct record *record);

static inline struct reader perf_record_body(const struct perf_event_header *header)
{
    return reader_of(header + 1, header->size - sizeof(*header), HOST_IS_BIG_ENDIAN);
}

struct task_id perf_record_read_task(struct reader *reader);
