#include "obj/range_table.h"

enum {
    ROW_LIMIT = 1 << 20,
    ALIGNMENT_LIMIT = 16,
};

void range_table_deinit(struct range_table *table)
{
    VECTOR_FREE(&table->rows);
}

size_t range_table_memory(const struct range_table *table)
{
    return table->rows.capacity * sizeof(struct range_row);
}

bool range_table_add(struct range_table *table, uint64_t start, uint64_t end, uint32_t value)
{
    struct range_row last = table->rows.count ? VECTOR_LAST(&table->rows) : (struct range_row){0};

    if (start >= end || end - start > UINT32_MAX)
        return true;
    if (table->rows.count == ROW_LIMIT)
        return false;
    table->needs_sorting |= start < last.start + last.size;
    VECTOR_PUSH(&table->rows, (struct range_row){start, (uint32_t)(end - start), value});
    return true;
}

bool range_table_add_padded(struct range_table *table, uint64_t start, uint64_t end, uint32_t value)
{
    if (!table->rows.count)
        return range_table_add(table, start, end, value);

    struct range_row *last = &VECTOR_LAST(&table->rows);

    if (last->value != value || start >= end || start < last->start + last->size ||
        start - (last->start + last->size) >= ALIGNMENT_LIMIT || end - last->start > UINT32_MAX)
        return range_table_add(table, start, end, value);
    last->size = (uint32_t)(end - last->start);
    return true;
}

static int compare_rows(const void *a, const void *b)
{
    const struct range_row *left = a;
    const struct range_row *right = b;

    return left->start != right->start ? COMPARE(left->start, right->start)
                                       : COMPARE(left->value, right->value);
}

static void sort_and_separate(struct range_table *table)
{
    uint64_t covered = 0;
    size_t kept = 0;

    VECTOR_SORT(&table->rows, compare_rows);
    VECTOR_EACH (row, &table->rows) {
        uint64_t start = row->start > covered ? row->start : covered;
        uint64_t end = row->start + row->size;

        if (start >= end)
            continue;
        table->rows.items[kept++] = (struct range_row){start, (uint32_t)(end - start), row->value};
        covered = end;
    }
    table->rows.count = kept;
    table->needs_sorting = false;
}

bool range_table_find(struct range_table *table, uint64_t address, uint32_t *value)
{
    if (table->needs_sorting)
        sort_and_separate(table);

    size_t end = VECTOR_UPPER_BOUND(&table->rows, start, address);

    if (!end || address - table->rows.items[end - 1].start >= table->rows.items[end - 1].size)
        return false;
    *value = table->rows.items[end - 1].value;
    return true;
}
