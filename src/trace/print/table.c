#include "trace/print/table.h"

#include "base/reader.h"
#include "trace/print/value.h"

static uint8_t *low_bytes(uint64_t *word, size_t size)
{
    return (uint8_t *)word + (HOST_IS_BIG_ENDIAN ? sizeof(*word) - size : 0);
}

static uint64_t load_word(const uint8_t *bytes, size_t size)
{
    uint64_t word = 0;

    memcpy(low_bytes(&word, size), bytes, size);
    return word;
}

static void add_integer(uint8_t *total, const uint8_t *addend, size_t size)
{
    uint64_t sum = load_word(total, size) + load_word(addend, size);

    memcpy(total, low_bytes(&sum, size), size);
}

static struct aggregate_value combine(struct aggregate_value a, struct aggregate_value b,
                                      enum series_aggregation how, bool is_signed)
{
    bool is_above = rank_of(b.value, is_signed) > rank_of(a.value, is_signed);

    switch (how) {
    case SERIES_LAST:
        return b.count > a.count ? b : a;
    case SERIES_MIN:
        return is_above ? a : b;
    case SERIES_MAX:
        return is_above ? b : a;
    default:
        return (struct aggregate_value){a.value + b.value, a.count + b.count};
    }
}

static void merge_aggregates(uint8_t *into, const uint8_t *from, enum series_aggregation how,
                             bool is_signed)
{
    struct aggregate_value a;
    struct aggregate_value b;

    memcpy(&a, into, sizeof(a));
    memcpy(&b, from, sizeof(b));
    if (b.count)
        a = a.count ? combine(a, b, how, is_signed) : b;
    memcpy(into, &a, sizeof(a));
}

/* A CPU that has been idle still holds an older turn of the bucket, which the newer replaces. */
static void merge_series(const struct script_map *map, uint8_t *into, const uint8_t *from)
{
    struct tseries_value a;
    struct tseries_value b;

    memcpy(&a, into, sizeof(a));
    memcpy(&b, from, sizeof(b));
    if (b.epoch > a.epoch) {
        a = b;
    } else if (b.epoch == a.epoch) {
        struct aggregate_value both = combine((struct aggregate_value){a.value, a.count},
                                              (struct aggregate_value){b.value, b.count},
                                              map->aggregation, map->value->is_signed);

        a = (struct tseries_value){both.value, both.count, a.epoch};
    }
    memcpy(into, &a, sizeof(a));
}

static void merge_values(const struct script_map *map, uint8_t *into, const uint8_t *from)
{
    const struct type *type = map->value;

    switch (type->kind) {
    case TYPE_INTEGER:
        add_integer(into, from, type->size);
        break;
    case TYPE_COUNT:
    case TYPE_SUM:
    case TYPE_HIST:
    case TYPE_LHIST:
        add_integer(into, from, sizeof(uint64_t));
        break;
    case TYPE_MIN:
        merge_aggregates(into, from, SERIES_MIN, type->is_signed);
        break;
    case TYPE_MAX:
        merge_aggregates(into, from, SERIES_MAX, type->is_signed);
        break;
    case TYPE_AVG:
    case TYPE_STATS:
        merge_aggregates(into, from, SERIES_AVG, type->is_signed);
        break;
    case TYPE_TSERIES:
        merge_series(map, into, from);
        break;
    default: /* has no sum, so the first stands */
        break;
    }
}

static bool entry_exists(const struct script_map *map, const uint8_t *values, uint32_t copies)
{
    for (size_t i = 1; !map->key && i <= copies; i++)
        if (load_word(values + i * map->value_size - sizeof(uint64_t), sizeof(uint64_t)))
            return true;
    return map->key != NULL;
}

static uint64_t entry_bucket(const struct script_map *map, const uint8_t *key)
{
    size_t size = map->key ? sizeof(uint64_t) : map->key_size;

    return map->bucket_count ? load_word(key + map->key_size - size, size) : 0;
}

/* Returns whether the value holds a stack. */
static bool make_stacks_canonical(struct stacks *stacks, const struct type *type, uint8_t *bytes)
{
    bool has_stack = type->kind == TYPE_KSTACK || type->kind == TYPE_USTACK;

    if (has_stack) {
        uint64_t id = stacks_canonical_id(stacks, load_word(bytes, sizeof(id)));

        memcpy(bytes, &id, sizeof(id));
    } else if (type->kind == TYPE_TUPLE || type->kind == TYPE_RECORD) {
        const struct members *members = type_members(type);

        for (const struct field *f = members->fields; f < members->fields + members->count; f++)
            has_stack |= make_stacks_canonical(stacks, f->type, bytes + f->offset);
    }
    return has_stack;
}

/* Returns whether the keys hold stacks. */
static bool collect_cells(struct table *table, struct map_snapshot *snapshot, struct stacks *stacks)
{
    const struct script_map *map = table->map;
    size_t entry_size = map->key_size + (size_t)snapshot->copies * map->value_size;
    bool has_stacks = false;

    VECTOR_RESERVE(&table->cells, snapshot->count);
    for (size_t i = 0; i < snapshot->count; i++) {
        uint8_t *key = snapshot->entries.data + i * entry_size;
        struct cell cell = {key, key + map->key_size, entry_bucket(map, key)};

        if (!entry_exists(map, cell.value, snapshot->copies) ||
            (map->bucket_count && cell.bucket >= map->bucket_count))
            continue;
        for (size_t copy = 1; copy < snapshot->copies; copy++)
            merge_values(map, cell.value, cell.value + copy * map->value_size);
        has_stacks = map->key && make_stacks_canonical(stacks, map->key, key);
        VECTOR_PUSH(&table->cells, cell);
    }
    return has_stacks;
}

static int compare_key_bytes(const struct script_map *map, const struct cell *a,
                             const struct cell *b)
{
    return map->key ? memcmp(a->key, b->key, map->key->size) : 0;
}

static int compare_cells(const void *left, const void *right, void *table)
{
    const struct cell *a = left;
    const struct cell *b = right;
    int order = compare_key_bytes(((struct table *)table)->map, a, b);

    return order ? order : COMPARE(a->bucket, b->bucket);
}

static void merge_equal_cells(struct table *table)
{
    struct cell *cells = table->cells.items;
    size_t kept = 0;

    qsort_r(cells, table->cells.count, sizeof(*cells), compare_cells, table);
    for (size_t i = 0; i < table->cells.count; i++) {
        if (kept > 0 && compare_cells(&cells[kept - 1], &cells[i], table) == 0)
            merge_values(table->map, cells[kept - 1].value, cells[i].value);
        else
            cells[kept++] = cells[i];
    }
    table->cells.count = kept;
}

/* What a cell adds to its row's rank. Values that are not numbers leave the order to the keys. */
static uint64_t cell_rank(const struct script_map *map, const struct cell *cell)
{
    const struct type *type = map->value;

    if (type->kind == TYPE_HIST || type->kind == TYPE_LHIST)
        return cell_count_value(cell);
    if (type->kind == TYPE_TSERIES || (type->kind != TYPE_INTEGER && !type_is_aggregation(type)))
        return 0;
    return rank_of(value_number((struct value){type, cell->value}), type->is_signed);
}

/* Where two of these differ, they are in the order of `compare_keys`. */
static uint64_t key_rank(const struct type *type, const uint8_t *key)
{
    uint64_t rank = 0;

    if (type->kind <= TYPE_POINTER)
        return rank_of(value_number((struct value){type, key}), type->is_signed);
    if (type->kind == TYPE_TUPLE || type->kind == TYPE_RECORD) {
        const struct members *members = type_members(type);

        return members->count ? key_rank(members->fields->type, key + members->fields->offset) : 0;
    }
    for (size_t i = 0; i < type->size && i < sizeof(rank); i++)
        rank = rank << 8 | key[i];
    return rank;
}

static void group_rows(struct table *table)
{
    const struct script_map *map = table->map;

    VECTOR_EACH (cell, &table->cells) {
        if (!map->bucket_count || table->rows.count == 0 || compare_key_bytes(map, cell - 1, cell))
            VECTOR_PUSH(&table->rows, (struct row){.cells = cell});
        VECTOR_LAST(&table->rows).cell_count++;
        VECTOR_LAST(&table->rows).rank += cell_rank(map, cell);
        if (map->key && !map->bucket_count)
            VECTOR_LAST(&table->rows).key_rank = key_rank(map->key, cell->key);
    }
}

static int compare_keys(const struct type *type, const uint8_t *a, const uint8_t *b)
{
    if (type->kind <= TYPE_POINTER) {
        uint64_t left = rank_of(value_number((struct value){type, a}), type->is_signed);
        uint64_t right = rank_of(value_number((struct value){type, b}), type->is_signed);

        return COMPARE(left, right);
    }
    if (type->kind != TYPE_TUPLE && type->kind != TYPE_RECORD)
        return memcmp(a, b, type->size);

    const struct members *members = type_members(type);
    int order = 0;

    for (const struct field *f = members->fields; !order && f < members->fields + members->count;
         f++)
        order = compare_keys(f->type, a + f->offset, b + f->offset);
    return order;
}

static int compare_rows(const void *left, const void *right, void *table)
{
    const struct script_map *map = ((struct table *)table)->map;
    const struct row *a = left;
    const struct row *b = right;

    if (a->rank != b->rank || !map->key)
        return COMPARE(a->rank, b->rank);
    if (a->key_rank != b->key_rank)
        return COMPARE(a->key_rank, b->key_rank);

    /* bpftrace has charts of equal rank in the order of their keys' bytes. */
    return map->bucket_count ? compare_key_bytes(map, a->cells, b->cells)
                             : compare_keys(map->key, a->cells->key, b->cells->key);
}

void table_init(struct table *table, const struct script_map *map, struct map_snapshot *snapshot,
                struct stacks *stacks, uint64_t top)
{
    *table = (struct table){.map = map};

    bool has_stacks = collect_cells(table, snapshot, stacks);

    if (table->cells.count == 0)
        return;
    if (has_stacks || map->bucket_count)
        merge_equal_cells(table);
    group_rows(table);
    qsort_r(table->rows.items, table->rows.count, sizeof(struct row), compare_rows, table);
    if (top && top < table->rows.count) {
        memmove(table->rows.items, table->rows.items + table->rows.count - top,
                (size_t)top * sizeof(struct row));
        table->rows.count = (size_t)top;
    }
}

void table_deinit(struct table *table)
{
    VECTOR_FREE(&table->cells);
    VECTOR_FREE(&table->rows);
}
