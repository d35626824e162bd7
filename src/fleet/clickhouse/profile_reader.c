#include "fleet/clickhouse/profile_reader.h"

#include "fleet/clickhouse/name_reader.h"
#include "fleet/clickhouse/selection.h"

#include <inttypes.h>

#define OTHER_NAME "[other stacks]"

enum {
    SUM_STACK,
    SUM_SAMPLES,
    SUM_CPU,
};

static const struct column_spec SUM_COLUMNS[] = {
    {"id", "UInt64"}, {"sample_count", "UInt64"}, {"cpu_ns", "UInt64"}, {0}};

static const struct table *rollup_for(const struct store_selection *selection)
{
    for (size_t i = 0; i < selection->matcher_count; i++)
        if (!is_cohort_label(selection->matchers[i].label.name))
            return NULL;
    return &TABLE_HOURLY_STACKS;
}

/* One query gives the commonest stacks and the sum of the rest, so that they agree while batches
 * arrive. That sum stops short of wrapping. */
static struct error *read_sums(const struct clickhouse *server,
                               const struct store_selection *selection, size_t stack_limit,
                               struct native_rows *sums)
{
    struct question question = {
        .selection = selection,
        .rollup = rollup_for(selection),
        .columns = "stack AS k, sum(n) AS s, sum(n * period_ns) AS c",
        .array_join = "stacks AS stack, counts AS n",
        .wants_losses = true,
    };
    SCOPED_BUFFER(source);

    TRY(selection_append_sql(server, &question, &source));
    return clickhouse_select(
        server, SUM_COLUMNS, sums,
        "SELECT shown AS id, sum(s2) AS sample_count, "
        "if(sum(toFloat64(c2)) < 1e19, sum(c2), toUInt64(10000000000000000000)) AS cpu_ns FROM ("
        "SELECT if(rowNumberInAllBlocks() < %zu OR k = %d, k, toUInt64(%d)) AS shown, s2, c2 FROM ("
        "SELECT k, sum(s) AS s2, sum(c) AS c2 FROM %s GROUP BY k ORDER BY c2 * (k != %d) DESC, k"
        ")) GROUP BY id",
        stack_limit, STACK_LOST, STACK_OTHER, buffer_string(&source), STACK_LOST);
}

static struct error *read_day(const struct clickhouse *server, const struct table *table,
                              uint64_t day, const struct map *missing, struct native_rows *rows)
{
    SCOPED_NATIVE_BLOCK(wanted, ID_COLUMNS);
    SCOPED_BUFFER(sql);

    MAP_EACH (id, missing) {
        native_add_number(&wanted, 0, id->key);
        native_end_row(&wanted);
    }
    for (const struct column_spec *column = table->columns; column->name; column++)
        buffer_printf(&sql, "%s%s", sql.size ? ", " : "SELECT ", column->name);
    buffer_printf(&sql, " FROM `%s`.%s PREWHERE day = %" PRIu64 " AND id IN wanted LIMIT 1 BY id",
                  server->database, table->name, day);
    return clickhouse_select_among(server, table->columns, rows, buffer_string(&sql), &wanted);
}

/* Most names are filed again each day, so each day is asked only for what is still missing. */
static struct error *read_names(const struct clickhouse *server, const struct table *table,
                                uint64_t first_day, struct name_reader *names)
{
    bool is_stacks = table == &TABLE_STACKS;
    const struct map *missing = is_stacks ? &names->missing_stacks : &names->missing_frames;
    SCOPED_NATIVE_ROWS(days);

    if (!missing->count)
        return NULL;
    TRY(clickhouse_select(server, ID_COLUMNS, &days,
                          "SELECT toUInt64(d) AS id FROM (SELECT day AS d FROM `%s`.%s "
                          "WHERE day >= %" PRIu64 " GROUP BY d) ORDER BY id",
                          server->database, table->name, first_day));
    for (size_t i = 0; i < days.count && missing->count; i++) {
        SCOPED_NATIVE_ROWS(rows);

        TRY(read_day(server, table, native_number(&days, i, 0), missing, &rows));
        (is_stacks ? name_reader_take_stacks : name_reader_take_frames)(names, &rows);
    }
    return NULL;
}

static void add_other_stacks(struct profile *profile, struct sample sum, size_t stack_limit)
{
    give_stand_in(profile, &sum, OTHER_NAME);
    VECTOR_PUSH(&profile->new_samples, sum);
    profile_add_noticef(profile,
                        "The selection has more than %zu distinct stacks. The rarest, with %" PRIu64
                        " samples, are summed as " OTHER_NAME ": select less to see them.",
                        stack_limit, sum.repeats + 1);
}

static void add_losses(struct profile *profile, const struct store_selection *selection,
                       uint64_t lost)
{
    profile->events.items[0].lost = lost;
    for (size_t i = 0; i < selection->matcher_count; i++)
        if (is_label_of_process(selection->matchers[i].label.name))
            profile_add_notice(profile, "Lost samples are counted by host, so some may be those of "
                                        "processes outside the selection.");
}

/* A profile counts nanoseconds in 63 bits. */
static struct error *check_cpu_time(const struct native_rows *sums)
{
    uint64_t room = INT64_MAX;

    for (size_t row = 0; row < sums->count; row++) {
        bool is_loss = native_number(sums, row, SUM_STACK) == STACK_LOST;
        uint64_t cpu_ns = is_loss ? 0 : native_number(sums, row, SUM_CPU);

        if (cpu_ns > room)
            return error_hint(error_usage("the selection has more than 292 years of CPU time"),
                              "a shorter range, or a narrower selector");
        room -= cpu_ns;
    }
    return NULL;
}

struct error *clickhouse_read_profile(const struct clickhouse *server,
                                      const struct store_selection *selection, size_t stack_limit,
                                      struct profile *profile)
{
    CLEANUP(name_reader_deinit) struct name_reader names = {.profile = profile};
    uint64_t first_day = selection->from_unix_s / DAY_S;
    SCOPED_NATIVE_ROWS(sums);

    TRY(read_sums(server, selection, stack_limit, &sums));
    TRY(check_cpu_time(&sums));
    profile_event(profile, "cpu-clock", "nanoseconds");
    for (size_t row = 0; row < sums.count; row++) {
        uint64_t id = native_number(&sums, row, SUM_STACK);
        uint64_t samples = native_number(&sums, row, SUM_SAMPLES);
        struct sample sum = {.period = native_number(&sums, row, SUM_CPU), .repeats = samples - 1};

        if (!samples)
            continue;
        if (id == STACK_LOST)
            add_losses(profile, selection, samples);
        else if (id == STACK_OTHER)
            add_other_stacks(profile, sum, stack_limit);
        else
            name_reader_add_sum(&names, id, sum);
    }
    TRY(read_names(server, &TABLE_STACKS, first_day, &names));
    TRY(read_names(server, &TABLE_FRAMES, first_day, &names));
    name_reader_finish(&names);
    return NULL;
}
