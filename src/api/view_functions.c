/* Ranked lists: functions, their callers and callees, their changes, and whole stacks. */
#include "api/view_functions.h"

#include "api/view_writer.h"
#include "base/text.h"
#include "format/json_values.h"
#include "service/call_paths.h"
#include "service/name_pattern.h"

enum {
    ROW_LIMIT = 1000000,
    STACK_LIMIT = 10000,
};

/* As `enum function_order`. */
static const char *const sort_names[] = {"self", "total", "name", "change", "impact", NULL};
static const char *const order_names[] = {"desc", "asc", NULL};

const struct parameter function_parameters[] = {
    {"function", PARAMETER_STRING, "Its name; parameters and outer scopes may be left out",
     .is_required = true},
    {"object", PARAMETER_STRING, .help = "The path or name of its file; by default, the heaviest"},
    {0},
};

static void put_function(struct buffer *out, const char *key, const struct function_table *table,
                         const struct listed_function *row)
{
    const struct profile *profile = table->profile;

    put_open(out, key, '{');
    put_identity(out, profile,
                 (struct shown_name){profile->functions.items[row->function].name, row->function,
                                     .style = row->style});
    put_count(out, "self", row->self);
    put_count(out, "total", row->total);
    put_text(out, "file", row->file ? profile_text(profile, row->file) : NULL);
    if (row->line)
        put_count(out, "line", row->line);
    else
        put_text(out, "line", NULL);
    if (table->has_baseline) {
        put_count(out, "baseline_self", row->baseline_self);
        put_count(out, "baseline_total", row->baseline_total);
        put_real(out, "change", row->change);
        put_flag(out, "is_noise", row->is_noise);
    }
    put_close(out, '}');
}

static bool is_on_page(const struct request *request, size_t index)
{
    size_t offset = (size_t)request_integer(request, "offset");

    return index >= offset && index - offset < (size_t)request_integer(request, "limit");
}

static struct error *keep_matching_rows(struct function_table *table, const char *pattern)
{
    SCOPED_FREE bool *is_marked = NULL;
    size_t kept = 0;

    TRY(mark_matching_names(table->profile, pattern, &is_marked));
    VECTOR_EACH (row, &table->rows)
        if (is_marked[table->profile->functions.items[row->function].name])
            table->rows.items[kept++] = *row;
    table->rows.count = kept;
    return NULL;
}

static void sort_as_asked(struct function_table *table, const struct request *request)
{
    const char *direction = request_word(request, "order");
    enum function_order order = BY_SELF;

    while (order < BY_IMPACT && strcmp(sort_names[order], request_string(request, "sort")) != 0)
        order++;
    function_table_sort(table, order,
                        direction ? strcmp(direction, "desc") == 0 : order != BY_NAME);
}

static struct error *run_functions(const struct request *request, struct reply *reply)
{
    struct buffer *out = &reply->body;
    SCOPED_VIEWING(viewing);
    SCOPED_FUNCTION_TABLE(table);

    TRY(viewing_begin(&viewing, request, reply));
    if (request_has_baseline(request)) {
        TRY(viewing_compare(&viewing, request, true));
        function_table_init_compared(&table, &viewing.comparison);
    } else {
        function_table_init(&table, viewing.profile, viewing.tally);
    }
    if (request_word(request, "q"))
        TRY(keep_matching_rows(&table, request_word(request, "q")));
    sort_as_asked(&table, request);
    put_open(out, NULL, '{');
    put_weight(out, viewing.tally);
    if (table.has_baseline)
        put_count(out, "baseline_weight", tally_weight(&viewing.baseline.analysis.tally));
    put_count(out, "total", table.rows.count);
    put_open(out, "functions", '[');
    for (size_t i = (size_t)request_integer(request, "offset");
         i < table.rows.count && is_on_page(request, i); i++)
        put_function(out, NULL, &table, &table.rows.items[i]);
    put_close(out, ']');
    put_close(out, '}');
    return NULL;
}

static const struct parameter listing_parameters[] = {
    {"sort", PARAMETER_STRING,
     "What to sort by. With a baseline: `change`, or `impact`, its size either way with noise last",
     .fallback = "self", .choices = sort_names},
    {"order", PARAMETER_STRING, "By default, names ascend and figures descend",
     .choices = order_names},
    {"q", PARAMETER_STRING, .help = "Only names that match this regular expression, in any case"},
    {"offset", PARAMETER_INTEGER, "How many rows to skip", .fallback = "0", .maximum = INT32_MAX},
    {"limit", PARAMETER_INTEGER, "The most rows to give", .fallback = "100", .maximum = ROW_LIMIT},
    {0},
};

const struct operation functions_operation = {
    .name = "list_functions",
    .method = "GET",
    .path = "/api/functions",
    .summary = "Functions with their self and total weight, and their change from a baseline",
    .parameters = {VIEW_PARAMETERS, baseline_parameters, listing_parameters},
    .reply_schema = "Functions",
    .run = run_functions,
};

struct error *find_requested_function(struct viewing *viewing, const struct request *request,
                                      struct function_table *table,
                                      const struct listed_function **row)
{
    function_table_init(table, viewing->profile, viewing->tally);
    return function_table_find(table, &viewing->view.analysis, request_string(request, "function"),
                               request_word(request, "object"), row);
}

struct error *begin_function_reply(struct viewing *viewing, const struct request *request,
                                   struct reply *reply, uint32_t *function)
{
    SCOPED_FUNCTION_TABLE(table);
    const struct listed_function *row;

    TRY(viewing_begin(viewing, request, reply));
    TRY(find_requested_function(viewing, request, &table, &row));
    put_open(&reply->body, NULL, '{');
    put_weight(&reply->body, viewing->tally);
    put_function(&reply->body, "function", &table, row);
    *function = row->function;
    return NULL;
}

static void put_calls(struct buffer *out, const char *key, const struct outline *outline,
                      const struct ranking *calls)
{
    put_open(out, key, '[');
    VECTOR_EACH (call, &calls->ranks) {
        put_open(out, NULL, '{');
        put_identity(out, outline->profile, outline->names.items[call->id]);
        put_count(out, "weight", call->weight);
        put_close(out, '}');
    }
    put_close(out, ']');
}

static struct error *run_calls(const struct request *request, struct reply *reply)
{
    SCOPED_VIEWING(viewing);
    SCOPED_OUTLINE(outline);
    SCOPED_RANKING(callers);
    SCOPED_RANKING(callees);
    uint32_t function;

    TRY(begin_function_reply(&viewing, request, reply, &function));
    outline_init(&outline, viewing.profile, viewing.tally, NULL);
    rank_calls(&outline, viewing.tally, function, &callers, &callees);
    put_calls(&reply->body, "callers", &outline, &callers);
    put_calls(&reply->body, "callees", &outline, &callees);
    put_close(&reply->body, '}');
    return NULL;
}

const struct operation calls_operation = {
    .name = "get_calls",
    .method = "GET",
    .path = "/api/calls",
    .summary = "The direct callers and callees of a function",
    .parameters = {VIEW_PARAMETERS, function_parameters},
    .reply_schema = "Calls",
    .run = run_calls,
};

static struct error *run_diff(const struct request *request, struct reply *reply)
{
    SCOPED_VIEWING(viewing);
    const struct diff_report *report = &viewing.comparison.report;

    TRY(viewing_begin(&viewing, request, reply));
    TRY(viewing_compare(&viewing, request, false));

    json_auto_t *diff = diff_value(report, (size_t)request_integer(request, "limit"));

    set_member(diff, "total", count_value(report->difference.functions.count));
    put_value(&reply->body, NULL, diff);
    return NULL;
}

static const struct parameter diff_parameters[] = {
    {"limit", PARAMETER_INTEGER, "The most functions to give", .fallback = "100",
     .maximum = ROW_LIMIT},
    {0},
};

const struct operation diff_operation = {
    .name = "get_diff",
    .method = "GET",
    .path = "/api/diff",
    .summary = "How each function's share differs from a baseline; real changes come first",
    .parameters = {VIEW_PARAMETERS, baseline_parameters, diff_parameters},
    .reply_schema = "Diff",
    .run = run_diff,
};

static bool *find_rows_with(const struct outline *outline, const char *name)
{
    const struct profile *profile = outline->profile;
    SCOPED_FREE bool *is_marked = xcalloc(profile->strings.texts.count, sizeof(bool));

    VECTOR_EACH (function, &profile->functions)
        is_marked[function->name] = text_is_shown_as(profile_text(profile, function->name), name);
    return outline_find_marked(outline, is_marked);
}

static void put_stack(struct buffer *out, const struct outline *outline, struct rank stack)
{
    CLEANUP(name_path_deinit) struct name_path path = {0};

    outline_path(outline, stack.id, &path);
    put_open(out, NULL, '{');
    put_open(out, "frames", '[');
    VECTOR_EACH (name, &path.names)
        put_text(out, NULL, outline_text(outline, *name));
    put_close(out, ']');
    put_open(out, "kinds", '[');
    VECTOR_EACH (name, &path.names)
        put_text(out, NULL, kind_name(outline->names.items[*name].style));
    put_close(out, ']');
    put_count(out, "weight", stack.weight);
    put_close(out, '}');
}

static struct error *run_stacks(const struct request *request, struct reply *reply)
{
    const char *function = request_word(request, "function");
    struct buffer *out = &reply->body;
    SCOPED_VIEWING(viewing);
    SCOPED_OUTLINE(outline);
    SCOPED_RANKING(stacks);

    TRY(viewing_begin(&viewing, request, reply));
    outline_init(&outline, viewing.profile, viewing.tally, NULL);

    SCOPED_FREE bool *is_row_wanted = function ? find_rows_with(&outline, function) : NULL;

    rank_stacks(&outline, viewing.tally, is_row_wanted, &stacks);
    put_open(out, NULL, '{');
    put_weight(out, viewing.tally);
    put_count(out, "total", stacks.ranks.count);
    put_open(out, "stacks", '[');
    for (size_t i = (size_t)request_integer(request, "offset");
         i < stacks.ranks.count && is_on_page(request, i); i++)
        put_stack(out, &outline, stacks.ranks.items[i]);
    put_close(out, ']');
    put_close(out, '}');
    return NULL;
}

static const struct parameter stack_parameters[] = {
    {"function", PARAMETER_STRING, .help = "Only stacks that hold a function with this name"},
    {"offset", PARAMETER_INTEGER, "How many stacks to skip", .fallback = "0", .maximum = INT32_MAX},
    {"limit", PARAMETER_INTEGER, "The most stacks to give", .fallback = "20",
     .maximum = STACK_LIMIT},
    {0},
};

const struct operation stacks_operation = {
    .name = "list_stacks",
    .method = "GET",
    .path = "/api/stacks",
    .summary = "Whole stacks, heaviest first",
    .parameters = {VIEW_PARAMETERS, stack_parameters},
    .reply_schema = "Stacks",
    .run = run_stacks,
};
