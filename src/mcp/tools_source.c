/* From a profile to lines of source. */
#include "api/view_functions.h"
#include "base/text.h"
#include "mcp/profile_query.h"

enum {
    CONTEXT_LIMIT = 10,
    FUNCTIONS_SHOWN = 3,
    FUNCTION_SEARCH_LIMIT = 16,
    CANDIDATES_SHOWN = 5,
};

#define FINDING_SOURCES                                                                         \
    "Source is read only from below --source-dir, or where --path-map FROM=TO leads: both are " \
    "options of %s."
#define FINDING_LINES \
    "a build with -g; if the program is stripped, start %s with --binary FILE or --debug-dir DIR"

static struct error *find_files(const struct profile_query *query, json_t **files)
{
    json_auto_t *snapshot = NULL;

    if (has_text_at(query->summary, "event", "off-cpu"))
        return error_hint(error_new("no line runs in an off-cpu profile"),
                          "hotline_waits, then hotline_function_hotlines for the line that waits");
    if (profile_query_has_waits(query))
        call_note(query->call, "These are samples of running code. hotline_function_hotlines has "
                               "the time that lines wait.");
    TRY(profile_query_ask(query, "get_snapshot", NULL, &snapshot));
    *files = json_incref(json_object_get(json_object_get(snapshot, "data"), "source_files"));
    return NULL;
}

static struct error *list_source_files(struct call *call)
{
    json_auto_t *files = NULL;
    bool is_any_missing = false;
    SCOPED_QUERY(query, call);

    TRY(profile_query_begin(&query));
    TRY(find_files(&query, &files));
    EACH_ITEM (file, call_page_of(call, "files", files)) {
        json_t *functions = json_object_get(file, "functions");

        set_member(file, "function_count", count_value(json_array_size(functions)));
        while (json_array_size(functions) > FUNCTIONS_SHOWN)
            json_array_remove(functions, json_array_size(functions) - 1);
        is_any_missing |= !flag_at(file, "found");
    }
    if (is_any_missing)
        call_note(call, FINDING_SOURCES, call_host_command(call));
    if (!json_array_size(files))
        call_note(call, "No sample has a line. That needs " FINDING_LINES ".",
                  call_host_command(call));
    return NULL;
}

static bool is_end_of_path(const char *path, const char *end)
{
    return text_ends_with(path, end) && strlen(path) > strlen(end) &&
           path[strlen(path) - strlen(end) - 1] == '/';
}

/* `wanted` is a path, or the end of only one. */
static struct error *choose_file(const json_t *files, const char *wanted, const json_t **chosen)
{
    json_auto_t *matches = json_array();
    SCOPED_BUFFER(candidates);

    EACH_ITEM (file, files) {
        *chosen = file;
        if (stands_for(wanted, text_at(file, "path")))
            return NULL;
        if (is_end_of_path(text_at(file, "path"), wanted))
            json_array_append(matches, file);
    }
    *chosen = json_array_get(matches, 0);
    if (json_array_size(matches) == 1)
        return NULL;
    EACH_ITEM (file, *chosen ? matches : files)
        if (file_index < CANDIDATES_SHOWN)
            buffer_printf(&candidates, "%s%s", file_index ? ", " : "; there are ",
                          text_at(file, "path"));
    return error_hint(error_new("%s file with samples is called %s%s",
                                *chosen ? "more than one" : "no", wanted,
                                buffer_string(&candidates)),
                      "a path from hotline_list_source_files");
}

/* A file as an object, with a row under the number of each line that is known. */
static json_t *line_of(json_t *lines, json_int_t number, bool adds)
{
    SCOPED_FREE char *key = xasprintf("%lld", number);
    json_t *row = json_object_get(lines, key);

    return row || !adds
               ? row
               : add_member(lines, key, json_pack("{sI sI}", "line", number, ROW_PLACE, number));
}

static void set_code(json_t *row, const char *text, size_t length)
{
    SCOPED_BUFFER(code);

    for (size_t i = 0; i < length; i++)
        if (text[i] != '\r')
            buffer_printf(&code, text[i] == '\t' ? "    " : "%c", text[i]);
    set_member(row, "code", text_value(buffer_string(&code)));
}

/* Moves a line from `lines` to `rows`, so that none is shown twice. */
static void show_line(json_t *rows, json_t *lines, json_int_t number)
{
    SCOPED_FREE char *key = xasprintf("%lld", number);

    if (json_array_append(rows, json_object_get(lines, key)) == 0)
        json_object_del(lines, key);
}

/* The hottest lines by `key`, and then their neighbours, which are the first to be cut. */
static void show_hot_lines(struct call *call, json_t *lines, const char *key)
{
    json_int_t context = (json_int_t)fmin(number_at(call->arguments, "context"), CONTEXT_LIMIT);
    json_t *rows = add_member(call->answer, "lines", json_array());
    json_auto_t *ranked = json_array();

    for (void *at = json_object_iter(lines); at; at = json_object_iter_next(lines, at))
        if (number_at(json_object_iter_value(at), key) > 0)
            json_array_append(ranked, json_object_iter_value(at));
    sort_rows_by(ranked, key, true);
    copy_member_as(call->answer, "hottest_line", json_array_get(ranked, 0), "line");
    if (json_array_size(ranked) > (size_t)call_limit(call))
        call_note(call, "%zu cooler lines have samples too: raise limit to see them.",
                  json_array_size(ranked) - (size_t)call_limit(call));
    while (json_array_size(ranked) > (size_t)call_limit(call))
        json_array_remove(ranked, json_array_size(ranked) - 1);
    EACH_ITEM (row, ranked) {
        set_member(row, "hot", json_true());
        show_line(rows, lines, member_integer(row, "line"));
    }
    EACH_ITEM (row, ranked)
        for (json_int_t step = -context; step <= context; step++)
            show_line(rows, lines, member_integer(row, "line") + step);
    if (!flag_at(call->answer, "found"))
        call_note(call, "The file was not found, so there are only line numbers. " FINDING_SOURCES,
                  call_host_command(call));
}

static struct error *read_lines(const struct profile_query *query, const char *path, json_t *lines)
{
    json_auto_t *view = NULL;

    TRY(profile_query_ask(query, "get_source", json_pack("{ss}", "file", path), &view));
    EACH_ITEM (line, json_object_get(view, "lines")) {
        json_t *row = line_of(lines, member_integer(line, "line"), true);

        set_code(row, text_at(line, "source"), strlen(text_at(line, "source")));
        if (member_integer(line, "samples"))
            copy_members(row, line, "samples percent");
    }
    return NULL;
}

/* Without its text, a file's lines are known only from its functions. */
static void gather_lines(const struct profile_query *query, const json_t *file, json_t *lines)
{
    double scale = number_at(query->summary, "samples") / number_at(query->summary, "weight");

    EACH_ITEM (name, json_object_get(file, "functions")) {
        json_auto_t *view = NULL;

        if (name_index == FUNCTION_SEARCH_LIMIT) {
            call_note(query->call, "These are the lines of only some of the file's functions: ask "
                                   "hotline_function_hotlines about the hot one.");
            return;
        }
        if (failed(profile_query_ask(query, "annotate_function",
                                     json_pack("{sO}", "function", name), &view)))
            continue;
        EACH_ITEM (part, json_object_get(view, "files")) {
            if (!has_text_at(part, "path", text_at(file, "path")))
                continue;
            EACH_ITEM (heat, json_object_get(part, "heat")) {
                json_t *row = line_of(lines, member_integer(heat, "line"), true);
                double samples = fmax(number_at(row, "samples"), number_at(heat, "self") * scale);

                set_member(row, "samples", json_integer(llround(samples)));
                set_member(row, "percent",
                           percent_value(samples, number_at(file, "total_samples")));
            }
        }
    }
}

static struct error *source_hotlines(struct call *call)
{
    json_auto_t *files = NULL;
    json_auto_t *lines = json_object();
    const json_t *file;
    SCOPED_QUERY(query, call);

    TRY(profile_query_begin(&query));
    TRY(find_files(&query, &files));
    if (!json_array_size(files))
        return error_hint(error_new("no sample has a line"), FINDING_LINES,
                          call_host_command(call));
    TRY(choose_file(files, text_at(call->arguments, "file"), &file));
    copy_member_as(call->answer, "file", file, "path");
    copy_member_as(call->answer, "file_samples", file, "total_samples");
    copy_members(call->answer, file, "found");
    if (flag_at(file, "found"))
        TRY(read_lines(&query, text_at(file, "path"), lines));
    else
        gather_lines(&query, file, lines);
    show_hot_lines(call, lines, "samples");
    return NULL;
}

static void add_text(json_t *lines, const char *text)
{
    for (json_int_t number = 1; *text; number++) {
        size_t length = strcspn(text, "\n");

        set_code(line_of(lines, number, true), text, length);
        text += length + (text[length] == '\n');
    }
}

static struct error *function_hotlines(struct call *call)
{
    json_auto_t *view = NULL;
    json_auto_t *lines = json_object();
    json_auto_t *others = json_array();
    SCOPED_QUERY(query, call);

    TRY(profile_query_begin(&query));
    TRY(profile_query_ask_of_function(&query, "annotate_function", &view));

    const json_t *files = json_object_get(view, "files");
    const json_t *file = json_array_get(files, 0);

    if (!file)
        return error_hint(error_new("the profile has no lines for that function"), FINDING_LINES,
                          call_host_command(call));
    copy_member_as(call->answer, "function", json_object_get(view, "function"), "name");
    copy_member_as(call->answer, "file", file, "path");
    copy_members(call->answer, file, "found");
    EACH_ITEM (other, files)
        if (other_index > 0)
            json_array_append(others, json_object_get(other, "path"));
    if (json_array_size(others))
        json_object_set(call->answer, "other_files", others);
    add_text(lines, text_at(file, "text"));
    EACH_ITEM (heat, json_object_get(file, "heat")) {
        json_t *row = line_of(lines, member_integer(heat, "line"), true);

        set_weight(row, "self", member_integer(heat, "self"), view);
        set_weight(row, "total", member_integer(heat, "total"), view);
    }
    show_hot_lines(call, lines,
                   has_text_at(view, "unit", "samples") ? "total_samples" : "total_weight");
    return NULL;
}

static const struct parameter excerpt_parameters[] = {
    {"limit", PARAMETER_INTEGER, "The most hot lines to give, up to 100", .fallback = "15"},
    {"context", PARAMETER_INTEGER, "Lines to show around each, up to 10", .fallback = "2"},
    {0},
};

#define FILE_FIELDS                                              \
    {.name = "file", FIELD_TEXT}, {.name = "found", FIELD_FLAG}, \
    {                                                            \
        .name = "hottest_line", FIELD_COUNT                      \
    }

const struct tool source_tools[] = {
    {
        .name = "list_source_files",
        .title = "Source files",
        .description = "Ranks source files by the samples that ran in them, and says which can be "
                       "read. Gives the paths that hotline_source_hotlines takes.",
        .parameters = {PROFILE_PARAMETERS, page_parameters},
        .fields = {profile_fields, FIELDS({"files", FIELD_ROWS,
                                           FIELDS({.name = "path", FIELD_TEXT},
                                                  {.name = "total_samples", FIELD_COUNT},
                                                  {.name = "found", FIELD_FLAG},
                                                  {.name = "function_count", FIELD_COUNT},
                                                  {.name = "functions", FIELD_WORDS})})},
        .run = list_source_files,
    },
    {
        .name = "source_hotlines",
        .title = "Hot lines of a file",
        .description = "The lines of one source file that were running most, with their code and "
                       "their neighbours, in the file's order. Percentages are of the file's "
                       "samples. In optimised code the cost may show a line late.",
        .parameters = {PARAMETERS({"file", PARAMETER_STRING, "Its path, or the end of its path",
                                   .is_required = true}),
                       PROFILE_PARAMETERS, excerpt_parameters},
        .fields = {profile_fields,
                   FIELDS(
                       FILE_FIELDS, {.name = "file_samples", FIELD_COUNT},
                       {"lines", FIELD_ROWS,
                        FIELDS({.name = "line", FIELD_COUNT}, {.name = "hot", FIELD_FLAG},
                               {.name = "samples", FIELD_COUNT}, {.name = "percent", FIELD_NUMBER},
                               {.name = "code", FIELD_TEXT})})},
        .run = source_hotlines,
    },
    {
        .name = "function_hotlines",
        .title = "Hot lines of a function",
        .description = "The lines of one function by total time, which includes what each line "
                       "calls or waits for. Finds the costly call, where hotline_source_hotlines "
                       "finds the costly instruction. Percentages are of the whole profile.",
        .parameters = {function_parameters, PROFILE_PARAMETERS, excerpt_parameters},
        .fields = {profile_fields,
                   FIELDS({.name = "function", FIELD_TEXT}, FILE_FIELDS,
                          {.name = "other_files", FIELD_WORDS},
                          {"lines", FIELD_ROWS,
                           FIELDS({.name = "line", FIELD_COUNT}, {.name = "hot", FIELD_FLAG},
                                  WEIGHT_COLUMNS("self"), WEIGHT_COLUMNS("total"),
                                  {.name = "code", FIELD_TEXT})})},
        .run = function_hotlines,
    },
    {0},
};
