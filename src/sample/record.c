#include "sample/record.h"

void batch_deinit(struct batch *batch)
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

void batch_sort(struct batch *batch)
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

size_t batch_size(const struct batch *batch)
{
    return batch->bytes.size + batch->records.count * sizeof(struct record);
}

struct span batch_store(struct batch *batch, const void *data, size_t size)
{
    const uint64_t padding = 0;
    struct span span = {(uint32_t)batch->bytes.size, (uint32_t)size};

    buffer_append(&batch->bytes, data, size);
    buffer_append(&batch->bytes, &padding, -size % sizeof(padding));
    return span;
}
