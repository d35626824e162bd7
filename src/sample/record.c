#include "sample/record.h"

void thread_states_deinit(struct thread_states *states)
{
    VECTOR_FREE(&states->list);
}

void task_ids_deinit(struct task_ids *ids)
{
    VECTOR_FREE(&ids->list);
}

void record_batch_deinit(struct record_batch *batch)
{
    VECTOR_FREE(&batch->records);
    buffer_deinit(&batch->bytes);
}

static int compare_records(const void *a, const void *b)
{
    const struct record *first = a;
    const struct record *second = b;

    return first->time_ns != second->time_ns ? COMPARE(first->time_ns, second->time_ns)
                                             : COMPARE(first->order, second->order);
}

void record_batch_sort(struct record_batch *batch)
{
    bool is_sorted = true;

    for (size_t i = 0; i < batch->records.count; i++) {
        struct record *record = &batch->records.items[i];

        record->order = (uint32_t)i;
        is_sorted &= i == 0 || record[-1].time_ns <= record->time_ns;
    }
    if (!is_sorted)
        VECTOR_SORT(&batch->records, compare_records);
}

size_t record_batch_size(const struct record_batch *batch)
{
    return batch->bytes.size + batch->records.count * sizeof(struct record);
}

struct span record_batch_store(struct record_batch *batch, const void *data, size_t size)
{
    const uint64_t padding = 0;
    struct span span = {(uint32_t)batch->bytes.size, (uint32_t)size};

    buffer_append(&batch->bytes, data, size);
    buffer_append(&batch->bytes, &padding, -size % sizeof(padding));
    return span;
}
