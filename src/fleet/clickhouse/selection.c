#include "fleet/clickhouse/selection.h"

#include "fleet/clickhouse/hours.h"

enum {
    /* Of stretches of roll-ups. It keeps a query within the server's limits on size. */
    STRETCH_LIMIT = 200,
    MATCHERS_SIZE_LIMIT = 81 * KIB, /* a byte of a selector takes up to four */
};

struct spans {
    VECTOR(struct span) list;
};

static void spans_deinit(struct spans *spans)
{
    VECTOR_FREE(&spans->list);
}

static void add_span(struct spans *spans, struct span span)
{
    if (spans->list.count && VECTOR_LAST(&spans->list).to_s == span.from_s)
        VECTOR_LAST(&spans->list).to_s = span.to_s;
    else if (span.from_s < span.to_s)
        VECTOR_PUSH(&spans->list, span);
}

static struct span span_of(const struct store_selection *selection)
{
    uint64_t to_s = selection->to_unix_s < LAST_SECOND ? selection->to_unix_s : LAST_SECOND;

    return (struct span){selection->from_unix_s < to_s ? selection->from_unix_s : to_s, to_s};
}

static bool is_in_one_step(const struct question *question, struct span hour)
{
    return !question->step_s ||
           hour.from_s / question->step_s == (hour.to_s - 1) / question->step_s;
}

static struct error *divide_time(const struct clickhouse *server, const struct schema *schema,
                                 const struct question *question, struct spans *raw,
                                 struct spans *rolled)
{
    struct span rest = span_of(question->selection);
    struct span whole = {(rest.from_s + HOUR_S - 1) / HOUR_S * HOUR_S, rest.to_s / HOUR_S * HOUR_S};
    bool has_short_steps = question->step_s && question->step_s < HOUR_S;
    SCOPED_HOURS(hours);

    if (question->rollup && whole.from_s < whole.to_s && !has_short_steps)
        TRY(hours_read(server, schema, question->rollup, whole, &hours));
    VECTOR_EACH (hour, &hours.list) {
        struct span span = {hour->number * HOUR_S, (hour->number + 1) * HOUR_S};

        if (hour->stored != hour->covered || !is_in_one_step(question, span) ||
            rolled->list.count >= STRETCH_LIMIT)
            continue;
        add_span(raw, (struct span){rest.from_s, span.from_s});
        add_span(rolled, span);
        rest.from_s = span.to_s;
    }
    add_span(raw, rest);
    /* Even an empty range is asked for, so that its matchers and the shards are checked. */
    if (!raw->list.count && !rolled->list.count)
        VECTOR_PUSH(&raw->list, rest);
    return NULL;
}

void sql_append_label(struct buffer *sql, const char *name)
{
    buffer_append_string(sql, "label_values[indexOf(label_names, ");
    sql_append_literal(sql, name);
    buffer_append_string(sql, ")]");
}

static bool is_expression(const struct label_matcher *matcher)
{
    return matcher->test == LABEL_MATCHES || matcher->test == LABEL_DOES_NOT_MATCH;
}

static void append_test(struct buffer *sql, const struct label_matcher *matcher)
{
    bool is_negated = matcher->test == LABEL_IS_NOT || matcher->test == LABEL_DOES_NOT_MATCH;
    SCOPED_FREE char *operand =
        xasprintf(is_expression(matcher) ? "^(?:%s)$" : "%s", matcher->label.value);

    buffer_printf(sql, "%s%s(", is_negated ? "NOT " : "",
                  is_expression(matcher) ? "match" : "equals");
    sql_append_label(sql, matcher->label.name);
    buffer_append_string(sql, ", ");
    sql_append_literal(sql, operand);
    buffer_append_byte(sql, ')');
}

bool is_label_of_process(const char *name)
{
    return strcmp(name, LABEL_EXECUTABLE) == 0 || strcmp(name, LABEL_CONTAINER) == 0 ||
           strcmp(name, LABEL_UNIT) == 0;
}

/* A row of losses has a `total` of 0 and only its host's labels: it may be any process's. */
static void append_matchers(struct buffer *sql, const struct store_selection *selection)
{
    for (size_t i = 0; i < selection->matcher_count; i++) {
        const struct label_matcher *matcher = &selection->matchers[i];

        buffer_printf(sql, " AND (%s",
                      is_label_of_process(matcher->label.name) ? "total = 0 OR " : "");
        append_test(sql, matcher);
        buffer_append_byte(sql, ')');
    }
}

/* Alone, as "a)|(b" would compile between the anchors, and whether or not any row is read. */
static struct error *check_expressions(const struct clickhouse *server,
                                       const struct store_selection *selection)
{
    SCOPED_BUFFER(sum);
    SCOPED_NATIVE_ROWS(rows);

    for (size_t i = 0; i < selection->matcher_count; i++) {
        if (!is_expression(&selection->matchers[i]))
            continue;

        /* The alternative keeps the server from taking it for plain text. */
        SCOPED_FREE char *expression = xasprintf("|%s", selection->matchers[i].label.value);

        buffer_append_string(&sum, " + match(materialize('a'), ");
        sql_append_literal(&sum, expression);
        buffer_append_byte(&sum, ')');
    }
    if (!sum.size)
        return NULL;
    return clickhouse_select(server, ID_COLUMNS, &rows, "SELECT toUInt64(0%s) AS id",
                             buffer_string(&sum));
}

static void append_times(struct buffer *sql, const struct spans *spans)
{
    VECTOR_EACH (span, &spans->list) {
        SCOPED_FREE char *condition = span_condition(*span);

        buffer_printf(sql, "%s%s", span == spans->list.items ? "(" : " OR ", condition);
    }
    buffer_append_byte(sql, ')');
}

struct query_parts {
    const struct question *question;
    const char *database;
    const char *local_suffix;
    const char *matchers;
    bool may_change_settings;
};

static struct error *ask_about_settings(const struct clickhouse *server, bool *may_change)
{
    SCOPED_NATIVE_ROWS(rows);

    TRY(clickhouse_select(server, ID_COLUMNS, &rows,
                          "SELECT toUInt64(1) AS id FROM system.settings "
                          "WHERE name = 'readonly' AND value = '1'"));
    *may_change = !rows.count;
    return NULL;
}

/* FINAL counts copies once. With it, PREWHERE fails on 18.16, so a subquery on each shard finds the
 * series, and the primary key then skips the others' arrays. */
static void append_select(struct buffer *sql, const struct query_parts *parts,
                          const struct table *table, const struct spans *spans)
{
    const struct question *question = parts->question;

    buffer_printf(sql, "SELECT %s FROM `%s`.%s FINAL", question->columns, parts->database,
                  table->name);
    if (question->array_join)
        buffer_printf(sql, " ARRAY JOIN %s", question->array_join);
    buffer_printf(sql, " WHERE %s", question->wants_losses ? "" : "total > 0 AND ");
    append_times(sql, spans);
    if (*parts->matchers) {
        buffer_printf(sql, " AND (%s) IN (SELECT %s FROM `%s`.%s%s WHERE ", table->series_key,
                      table->series_key, parts->database, table->name, parts->local_suffix);
        append_times(sql, spans);
        buffer_printf(sql, "%s)", parts->matchers);
    }
    buffer_append_string(sql, " GROUP BY k");
    if (parts->may_change_settings)
        buffer_printf(sql, " SETTINGS max_block_size = %u", table->block_rows);
}

struct error *selection_append_sql(const struct clickhouse *server, const struct question *question,
                                   struct buffer *sql)
{
    CLEANUP(spans_deinit) struct spans raw = {0}, rolled = {0};
    SCOPED_BUFFER(matchers);
    struct schema schema;

    append_matchers(&matchers, question->selection);
    if (matchers.size > MATCHERS_SIZE_LIMIT)
        return error_hint(error_usage("the selector is too long"), "keep it within 20 KB");
    TRY(schema_ensure(server, &schema));
    TRY(check_expressions(server, question->selection));
    TRY(divide_time(server, &schema, question, &raw, &rolled));

    struct query_parts parts = {question, server->database, schema_local_suffix(&schema),
                                buffer_string(&matchers), false};

    TRY(ask_about_settings(server, &parts.may_change_settings));
    buffer_append_byte(sql, '(');
    if (raw.list.count)
        append_select(sql, &parts, &TABLE_SAMPLES, &raw);
    if (raw.list.count && rolled.list.count)
        buffer_append_string(sql, " UNION ALL ");
    if (rolled.list.count)
        append_select(sql, &parts, question->rollup, &rolled);
    buffer_append_byte(sql, ')');
    return NULL;
}
