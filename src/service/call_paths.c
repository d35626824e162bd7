#include "service/call_paths.h"

#include "base/hash.h"

/* With one other function. Function 0 stands for a cut. */
struct call_sums {
    uint32_t name;
    uint32_t counted_until; /* the rows before this lie below a call that was counted */
    uint64_t weight;
};

/* By row, with all that it leads to. */
static uint64_t *weigh_rows(const struct outline *outline, const struct tally *tally)
{
    uint64_t *weights = xcalloc(outline->rows.count, sizeof(*weights));

    VECTOR_EACH (entry, &tally->entries)
        weights[outline_row_of(outline, entry->stack, entry->thread)] +=
            tally_weight_of(tally, entry);
    for (size_t row = outline->rows.count - 1; row > 0; row--)
        weights[outline->rows.items[row].parent] += weights[row];
    return weights;
}

static void count_call(const struct outline *outline, struct call_sums *by_function, uint32_t name,
                       uint32_t row, uint64_t weight)
{
    struct call_sums *sums = &by_function[outline->names.items[name].function];

    if (row >= sums->counted_until)
        *sums = (struct call_sums){name, outline->rows.items[row].end, sums->weight + weight};
}

static void rank_sums(const struct call_sums *sums, size_t count, struct ranking *ranking)
{
    for (size_t function = 0; function < count; function++)
        if (sums[function].weight)
            VECTOR_PUSH(&ranking->ranks, (struct rank){sums[function].name, sums[function].weight});
    ranking_sort(ranking);
}

void rank_calls(const struct outline *outline, const struct tally *tally, uint32_t function,
                struct ranking *callers, struct ranking *callees)
{
    size_t count = outline->profile->functions.count;
    const struct shown_name *names = outline->names.items;
    SCOPED_FREE uint64_t *weights = weigh_rows(outline, tally);
    SCOPED_FREE struct call_sums *from = xcalloc(count, sizeof(*from));
    SCOPED_FREE struct call_sums *to = xcalloc(count, sizeof(*to));

    for (uint32_t row = 1; row < outline->rows.count; row++) {
        uint32_t parent = outline->rows.items[row].parent;
        uint32_t caller = parent ? outline_names_of(outline, parent).innermost : 0;
        struct name_span span = outline_names_of(outline, row);

        for (uint32_t callee = span.outermost; callee >= span.innermost; caller = callee--) {
            if (caller && names[callee].function == function)
                count_call(outline, from, caller, row, weights[row]);
            if (names[caller].function == function)
                count_call(outline, to, callee, row, weights[row]);
        }
    }
    rank_sums(from, count, callers);
    rank_sums(to, count, callees);
}

static uint64_t *hash_rows(const struct outline *outline)
{
    uint64_t *hashes = xcalloc(outline->rows.count, sizeof(*hashes));

    for (uint32_t row = 1; row < outline->rows.count; row++) {
        struct name_span span = outline_names_of(outline, row);

        hashes[row] = hashes[outline->rows.items[row].parent];
        for (uint32_t name = span.outermost; name >= span.innermost; name--)
            hashes[row] = hash_combine(hashes[row], outline->names.items[name].text);
    }
    return hashes;
}

void rank_stacks(const struct outline *outline, const struct tally *tally,
                 const bool *is_row_wanted, struct ranking *stacks)
{
    SCOPED_FREE uint64_t *hashes = hash_rows(outline);
    SCOPED_VECTOR(uint64_t) seen = {0};
    CLEANUP(row_index_deinit) struct row_index index = {0};

    VECTOR_EACH (entry, &tally->entries) {
        uint32_t row = outline_row_of(outline, entry->stack, entry->thread);
        uint64_t weight = tally_weight_of(tally, entry);

        if (!weight || (is_row_wanted && !is_row_wanted[row]))
            continue;

        uint32_t id = INTERN_ROW(&index, &seen, sizeof(uint64_t), &hashes[row]);

        if (id == stacks->ranks.count)
            VECTOR_PUSH(&stacks->ranks, (struct rank){.id = row});
        stacks->ranks.items[id].weight += weight;
    }
    ranking_sort(stacks);
}
