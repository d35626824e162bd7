#include "service/function_table.h"

#include "base/text.h"
#include "profile/breakdown.h"
#include "service/function_lookup.h"
#include "service/outline.h"

#include <errno.h>
#include <math.h>

struct ordering {
    const struct profile *profile;
    enum function_order order;
    bool is_descending;
};

static void set_styles(struct function_table *table)
{
    const struct profile *profile = table->profile;
    SCOPED_FREE uint8_t *styles = xcalloc(profile->functions.count, 1); /* LABEL_THREAD for none */

    VECTOR_EACH (frame, &profile->frames) {
        for (uint32_t at = frame->location; at; at = profile->locations.items[at].inlined_into) {
            const struct location *location = &profile->locations.items[at];
            uint8_t *style = &styles[location->function];

            if (*style == LABEL_THREAD || *style == LABEL_INLINED)
                *style = label_style_of(profile, frame->kind, location);
        }
    }
    VECTOR_EACH (row, &table->rows)
        if (styles[row->function] != LABEL_THREAD)
            row->style = styles[row->function];
}

static enum label_style style_without_frame(bool is_kernel)
{
    return is_kernel ? LABEL_KERNEL : LABEL_UNNAMED;
}

void function_table_init(struct function_table *table, struct profile *profile,
                         const struct tally *tally)
{
    CLEANUP(breakdown_deinit) struct breakdown breakdown;

    breakdown_init(&breakdown, profile, tally);
    *table = (struct function_table){.profile = profile};
    VECTOR_RESERVE(&table->rows, breakdown.functions.count);
    VECTOR_EACH (row, &breakdown.functions)
        VECTOR_PUSH(&table->rows,
                    (struct listed_function){row->function, style_without_frame(row->is_kernel),
                                             row->file, row->line, row->self, .total = row->total});
    set_styles(table);
}

/* With nothing on one side, no change can be told from noise. */
static void list_one_side(struct function_table *table, struct matching *matching)
{
    bool is_baseline = tally_weight(&matching->before) > 0;

    function_table_init(table, &matching->profile,
                        is_baseline ? &matching->before : &matching->after);
    VECTOR_EACH (row, &table->rows) {
        row->is_noise = true;
        if (!is_baseline)
            continue;
        row->baseline_self = row->self;
        row->baseline_total = row->total;
        row->self = row->total = 0;
    }
}

static uint64_t weight_of(double share, const struct tally *tally)
{
    return (uint64_t)round(share * (double)tally_weight(tally));
}

static void list_changes(struct function_table *table, const struct difference *difference)
{
    *table = (struct function_table){.profile = difference->profile};
    VECTOR_EACH (row, &difference->functions)
        VECTOR_PUSH(&table->rows,
                    (struct listed_function){
                        .function = row->function,
                        .style = style_without_frame(row->is_kernel),
                        .self = weight_of(row->self.after, difference->after),
                        .total = weight_of(row->total.after, difference->after),
                        .baseline_self = weight_of(row->self.before, difference->before),
                        .baseline_total = weight_of(row->total.before, difference->before),
                        .change = change_of(row->self),
                        .is_noise = !is_beyond_noise(row->self),
                    });
    set_styles(table);
}

void function_table_init_compared(struct function_table *table, struct comparison *comparison)
{
    if (comparison->report.difference.profile)
        list_changes(table, &comparison->report.difference);
    else
        list_one_side(table, &comparison->matching);
    table->has_baseline = true;
}

void function_table_deinit(struct function_table *table)
{
    VECTOR_FREE(&table->rows);
}

static int compare_names(const struct profile *profile, const struct listed_function *a,
                         const struct listed_function *b)
{
    int order = strcmp(function_name(profile, a->function), function_name(profile, b->function));

    return order ? order : COMPARE(a->function, b->function);
}

static int compare_impacts(const struct listed_function *a, const struct listed_function *b)
{
    return a->is_noise != b->is_noise ? COMPARE(b->is_noise, a->is_noise)
                                      : COMPARE(fabs(a->change), fabs(b->change));
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct ordering *ordering = context;
    const struct listed_function *a = left;
    const struct listed_function *b = right;
    int order = ordering->order == BY_NAME     ? compare_names(ordering->profile, a, b)
                : ordering->order == BY_CHANGE ? COMPARE(a->change, b->change)
                : ordering->order == BY_IMPACT ? compare_impacts(a, b)
                : ordering->order == BY_TOTAL  ? COMPARE(a->total, b->total)
                                               : 0;

    if (!order)
        order = a->self != b->self ? COMPARE(a->self, b->self) : COMPARE(a->total, b->total);
    if (!order)
        return compare_names(ordering->profile, a, b);
    return ordering->is_descending ? -order : order;
}

void function_table_sort(struct function_table *table, enum function_order order,
                         bool is_descending)
{
    struct ordering ordering = {table->profile, order, is_descending};
    bool is_sorted = order == BY_SELF && is_descending && !table->has_baseline;

    if (table->rows.count > 1 && !is_sorted)
        qsort_r(table->rows.items, table->rows.count, sizeof(*table->rows.items), compare_rows,
                &ordering);
}

static const struct listed_function *find_exactly(const struct function_table *table,
                                                  const char *name, const char *object)
{
    const struct profile *profile = table->profile;
    const struct listed_function *found = NULL;

    VECTOR_EACH (row, &table->rows) {
        uint32_t its_object = profile->functions.items[row->function].object;

        if (text_is_shown_as(function_name(profile, row->function), name) &&
            (!object || text_is_shown_as(object_path(profile, its_object), object)) &&
            (!found || row->total > found->total))
            found = row;
    }
    return found;
}

struct error *function_table_find(const struct function_table *table, struct analysis *analysis,
                                  const char *name, const char *object,
                                  const struct listed_function **found)
{
    uint32_t function;

    *found = find_exactly(table, name, object);
    if (*found)
        return NULL;

    struct error *error = find_function(analysis, name, object, &function);

    if (error) {
        error->number = ENOENT;
        return error;
    }
    VECTOR_EACH (row, &table->rows)
        if (row->function == function)
            *found = row;
    return NULL;
}
