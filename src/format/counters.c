#include "format/counters.h"

#include "base/clock.h"
#include "base/text.h"
#include "format/json_values.h"
#include "format/wording.h"

#include <math.h>

/* How a counter is set against another. Those not listed are given per second of task-clock. */
static const struct ratio {
    const char *counter;
    const char *divisor;
    double scale;
    const char *unit;
} ratios[] = {
    {"task-clock", WHOLE_RUN_COUNTER, 1, " CPUs utilized"},
    {"cycles", "task-clock", 1, " GHz"},
    {"instructions", "cycles", 1, " insn per cycle (IPC)"},
    {"branch-misses", "branches", 100, "% of all branches"},
    {"branch-misses", "branch-instructions", 100, "% of all branches"},
    {"cache-misses", "cache-references", 100, "% of all cache refs"},
};

/* perf puts modifiers after a name, as in "cycles:u". */
static bool is_counter(const char *name, const char *wanted)
{
    return text_starts_with(name, wanted) && strchr(":", name[strlen(wanted)]);
}

static uint64_t counter_value(const struct profile *profile, const char *name)
{
    VECTOR_EACH (counter, &profile->counters)
        if (is_counter(profile_text(profile, counter->name), name))
            return counter->value;
    return strcmp(name, WHOLE_RUN_COUNTER) == 0 ? profile->duration_ns : 0;
}

static void describe_rate(double per_second, struct buffer *out)
{
    static const char *const prefixes[] = {"", "K", "M", "G"};
    size_t prefix = 0;

    for (; per_second >= 1000 && prefix + 1 < COUNT_OF(prefixes); prefix++)
        per_second /= 1000;
    buffer_printf(out, "%.3f %s/sec", per_second, prefixes[prefix]);
}

static void interpret_counter(const struct profile *profile, const char *name, uint64_t value,
                              struct buffer *out)
{
    uint64_t cpu_ns = counter_value(profile, "task-clock");
    bool has_ratio = false;

    for (const struct ratio *ratio = ratios; ratio < ratios + COUNT_OF(ratios) && !out->size;
         ratio++) {
        if (!is_counter(name, ratio->counter))
            continue;

        uint64_t divisor = counter_value(profile, ratio->divisor);

        if (divisor)
            buffer_printf(out, "%.3f%s", ratio->scale * (double)value / (double)divisor,
                          ratio->unit);
        has_ratio = true;
    }
    if (has_ratio)
        return;
    if (strcmp(name, WHOLE_RUN_COUNTER) == 0 && !property_value(profile, IMPORTED_PROPERTY))
        buffer_printf(out, "of which %s were kept", figure_seconds(profile->duration_ns).text);
    else if (cpu_ns && !text_ends_with(name, "_time"))
        describe_rate((double)value * NS_PER_SECOND / (double)cpu_ns, out);
}

void page_counters(const struct page *page, const struct profile *profile)
{
    SCOPED_TABLE(table, {"Whole run", .is_figure = true}, {"Counter", .share = 1},
                 {"", .share = 1});

    if (profile->counters.count == 0)
        return;
    VECTOR_EACH (counter, &profile->counters) {
        const char *name = profile_text(profile, counter->name);
        bool is_time = is_counter(name, "task-clock") || is_counter(name, "cpu-clock") ||
                       text_ends_with(name, "_time");
        SCOPED_FREE char *milliseconds =
            xasprintf("%s.%02u msec", figure_count(counter->value / NS_PER_MS).text,
                      (unsigned)(counter->value % NS_PER_MS / (NS_PER_MS / 100)));
        SCOPED_BUFFER(meaning);

        interpret_counter(profile, name, counter->value, &meaning);
        table_add(&table, INK_PLAIN, is_time ? milliseconds : figure_count(counter->value).text);
        table_add(&table, INK_PLAIN, name);
        table_add(&table, INK_FAINT, buffer_string(&meaning));
    }
    page_blank_line(page);
    page_table(page, &table);
}

static void set_stat(json_t *stats, const char *name, json_t *value, const char *comment)
{
    SCOPED_BUFFER(key);

    text_append_printable(&key, name);
    set_member(stats, buffer_string(&key), json_pack("{soss}", "value", value, "comment", comment));
}

/* Counters that differ only in their modifiers are one. */
static void add_stat(json_t *stats, const struct profile *profile, const struct counter *counter)
{
    const char *name = profile_text(profile, counter->name);
    SCOPED_FREE char *plain = xasprintf("%.*s", (int)strcspn(name, ":"), name);
    SCOPED_BUFFER(meaning);
    uint64_t sum = 0;

    VECTOR_EACH (other, &profile->counters)
        if (is_counter(profile_text(profile, other->name), plain))
            sum += other->value;
    interpret_counter(profile, plain, sum, &meaning);
    set_stat(stats, plain,
             text_ends_with(plain, "-clock") ? json_real(round((double)sum / 1e4) / 100)
                                             : count_value(sum),
             buffer_string(&meaning));
}

json_t *perf_stat_value(const struct profile *profile)
{
    static const struct derived {
        const char *name;
        struct ratio ratio;
    } derived[] = {
        {"ipc", {"instructions", "cycles", 1, "instructions per cycle"}},
        {"cache_miss_rate", {"cache-misses", "cache-references", 100, "% cache miss rate"}},
        {"branch_miss_rate", {"branch-misses", "branch-instructions", 100, "% branch miss rate"}},
        {"branch_miss_rate", {"branch-misses", "branches", 100, "% branch miss rate"}},
    };
    json_t *stats = json_object();

    if (profile->counters.count == 0)
        return stats;
    VECTOR_EACH (counter, &profile->counters)
        if (!text_ends_with(profile_text(profile, counter->name), "_time"))
            add_stat(stats, profile, counter);
    set_stat(stats, "time_elapsed",
             json_real((double)counter_value(profile, WHOLE_RUN_COUNTER) / NS_PER_SECOND),
             "seconds");
    for (const struct derived *row = derived; row < derived + COUNT_OF(derived); row++) {
        double part = (double)counter_value(profile, row->ratio.counter);
        double whole = (double)counter_value(profile, row->ratio.divisor);

        if (part > 0 && whole > 0)
            set_stat(stats, row->name,
                     json_real(round(100 * row->ratio.scale * part / whole) / 100),
                     row->ratio.unit);
    }
    return stats;
}
