#include "service/leaves.h"

enum {
    DIGIT_BITS = 11,
    DIGIT_VALUES = 1 << DIGIT_BITS,
    LOOK_AHEAD = 16, /* sorted entries are read in no order that a cache could guess */
};

struct sorted_entry {
    uint32_t row;
    uint32_t entry; /* those of the baseline are numbered after the others */
};

struct sorter {
    const struct outline *outline;
    const struct tally *const *tallies;
    size_t count;
    struct sorted_entry *items;
    struct sorted_entry *spare;
};

static enum side side_of(const struct sorter *sorter, uint32_t entry)
{
    return entry < sorter->tallies[SIDE_NOW]->entries.count ? SIDE_NOW : SIDE_BASELINE;
}

static const struct tally_entry *entry_of(const struct sorter *sorter, uint32_t entry)
{
    size_t first = sorter->tallies[SIDE_NOW]->entries.count;

    return entry < first ? &sorter->tallies[SIDE_NOW]->entries.items[entry]
                         : &sorter->tallies[SIDE_BASELINE]->entries.items[entry - first];
}

/* Stable. `digits` is by item, and each is below `limit`. */
static void sort_by_digits(struct sorter *sorter, const uint32_t *digits, size_t limit)
{
    SCOPED_FREE uint32_t *starts = xcalloc(limit + 1, sizeof(*starts));
    struct sorted_entry *sorted = sorter->spare;

    for (size_t i = 0; i < sorter->count; i++)
        starts[digits[i] + 1]++;
    for (size_t digit = 1; digit < limit; digit++)
        starts[digit] += starts[digit - 1];
    for (size_t i = 0; i < sorter->count; i++)
        sorted[starts[digits[i]]++] = sorter->items[i];
    sorter->spare = sorter->items;
    sorter->items = sorted;
}

static void sort_by_row(struct sorter *sorter, uint32_t *digits)
{
    for (unsigned shift = 0; (uint64_t)sorter->outline->rows.count >> shift; shift += DIGIT_BITS) {
        for (size_t i = 0; i < sorter->count; i++)
            digits[i] = (sorter->items[i].row >> shift) % DIGIT_VALUES;
        sort_by_digits(sorter, digits, DIGIT_VALUES);
    }
}

static void sort_entries(struct sorter *sorter, enum leaf_order order)
{
    const struct outline *outline = sorter->outline;
    SCOPED_FREE uint32_t *digits = xcalloc(sorter->count, sizeof(*digits));
    SCOPED_FREE uint32_t *names = xcalloc(sorter->count, sizeof(*names)); /* by entry */

    for (uint32_t id = 0; id < sorter->count; id++) {
        const struct tally_entry *entry = entry_of(sorter, id);

        sorter->items[id] =
            (struct sorted_entry){outline_row_of(outline, entry->stack, entry->thread), id};
        names[id] = outline->thread_names[entry->thread];
    }
    if (order == BY_ROW_THEN_THREAD)
        sort_by_digits(sorter, names, outline->names.count);
    sort_by_row(sorter, digits);
    if (order != BY_THREAD_THEN_ROW)
        return;
    for (size_t i = 0; i < sorter->count; i++)
        digits[i] = names[sorter->items[i].entry];
    sort_by_digits(sorter, digits, outline->names.count);
}

static void add_entry(struct leaves *leaves, struct leaf leaf, enum side side, uint64_t weight)
{
    size_t count = leaves->list.count;

    if (count == 0 || memcmp(&VECTOR_LAST(&leaves->list), &leaf, sizeof(leaf)) != 0) {
        VECTOR_PUSH(&leaves->list, leaf);
        for (size_t each = 0; each < SIDE_COUNT && leaves->before[each]; each++)
            leaves->before[each][count + 1] = leaves->before[each][count];
    }
    if (leaves->before[side])
        leaves->before[side][leaves->list.count] += weight;
}

void leaves_init(struct leaves *leaves, const struct outline *outline,
                 const struct tally *const tallies[SIDE_COUNT], enum leaf_order order)
{
    const struct tally *baseline = tallies[SIDE_BASELINE];
    size_t count = tallies[SIDE_NOW]->entries.count + (baseline ? baseline->entries.count : 0);
    struct sorter sorter = {outline, tallies, count, xcalloc(count, sizeof(*sorter.items)),
                            xcalloc(count, sizeof(*sorter.items))};

    sort_entries(&sorter, order);
    free(sorter.spare);
    *leaves = (struct leaves){.before = {xcalloc(count + 1, sizeof(uint64_t)),
                                         baseline ? xcalloc(count + 1, sizeof(uint64_t)) : NULL}};
    VECTOR_RESERVE(&leaves->list, count);
    for (size_t i = 0; i < count; i++) {
        struct sorted_entry item = sorter.items[i];
        const struct tally_entry *entry = entry_of(&sorter, item.entry);
        enum side side = side_of(&sorter, item.entry);
        uint64_t weight = tally_weight_of(tallies[side], entry);

        if (i + LOOK_AHEAD < count)
            __builtin_prefetch(entry_of(&sorter, sorter.items[i + LOOK_AHEAD].entry));
        if (weight)
            add_entry(
                leaves,
                (struct leaf){order != BY_ROW ? outline->thread_names[entry->thread] : 0, item.row},
                side, weight);
    }
    free(sorter.items);
}

void leaves_deinit(struct leaves *leaves)
{
    VECTOR_FREE(&leaves->list);
    for (size_t side = 0; side < SIDE_COUNT; side++)
        free(leaves->before[side]);
}
