/* A function's source, with the heat of each line. Without the file, just the lines that ran. */
#include "base/clock.h"
#include "service/line_heat.h"
#include "tui/widgets.h"

enum {
    BAR_WIDTH = 5,
    TAB_WIDTH = 4,
};

struct source {
    uint32_t function;
    struct line_heat heat;
    uint64_t tree_version;
    uint32_t file; /* that is shown: the one with the hottest line */
    struct source_text text;
    struct error *problem; /* with reading it */
    bool is_coming;        /* from debuginfod */
    struct list list;
};

static void deinit(void *state)
{
    struct source *view = state;

    line_heat_deinit(&view->heat);
    source_text_deinit(&view->text);
    error_free(view->problem);
    *view = (struct source){0};
}

static void enter(struct app *app, void *state)
{
    deinit(state);
    ((struct source *)state)->function = app->function;
}

static bool has_text(const struct source *view)
{
    return view->text.lines.count > 0;
}

static void select_in_middle(struct source *view, size_t row, int height)
{
    view->list.selected = row;
    view->list.first = row > (size_t)height / 2 ? row - (size_t)height / 2 : 0;
}

static void show_text(struct source *view, const char *path, int height)
{
    if (!view->problem && view->heat.hottest.line > view->text.lines.count) {
        view->problem = error_new("%s is too short to be the file that this was built from", path);
        source_text_deinit(&view->text);
    }
    if (has_text(view))
        select_in_middle(view, view->heat.hottest.line - 1, height);
}

static void download_text(struct app *app, struct source *view, int height)
{
    const struct profile *profile = &app->inspection->profile;
    struct source_origin origin = {profile, profile->functions.items[view->function].object,
                                   profile_text(profile, view->file)};
    enum source_download download =
        source_text_download(&view->text, app->options->live.debuginfod, origin, WAIT_NEVER);

    view->is_coming = download == SOURCE_IS_COMING;
    if (download == SOURCE_IS_HERE) {
        error_free(TAKE(view->problem));
        show_text(view, origin.path, height);
    }
}

static uint64_t tick(struct app *app, void *state)
{
    static const uint64_t INTERVAL_NS = 200 * NS_PER_MS;
    const struct source *view = state;

    /* Drawing is what asks for the text, so one more tick follows each. */
    app->needs_drawing |= view->is_coming;
    return view->is_coming || app->needs_drawing ? clock_now(CLOCK_MONOTONIC) + INTERVAL_NS
                                                 : UINT64_MAX;
}

static void refresh(struct app *app, struct source *view, int height)
{
    struct inspection *inspection = app->inspection;

    if (view->is_coming)
        download_text(app, view, height);
    if (view->tree_version == inspection->tree.version)
        return;
    view->tree_version = inspection->tree.version;
    line_heat_measure(&inspection->tree, view->function, &view->heat);
    if (view->file || !view->heat.hottest.file)
        return;
    view->file = view->heat.hottest.file;

    const char *path = profile_text(&inspection->profile, view->file);

    view->problem = source_text_load(&view->text, path, inspection->target_view,
                                     app->options->repository.strip);
    show_text(view, path, height);
    if (view->problem)
        download_text(app, view, height);
}

static const struct hot_line *heat_of_row(const struct source *view, size_t row)
{
    if (!has_text(view))
        return &view->heat.lines.items[row];
    VECTOR_EACH (line, &view->heat.lines)
        if (line->file == view->file && line->line == row + 1)
            return line;
    return NULL;
}

static void draw_code(struct pen *pen, struct style style, const char *code)
{
    for (int start = pen->x; *code && pen->x < pen->end; code += *code == '\t') {
        size_t length = strcspn(code, "\t");

        pen_write_part(pen, style, code, length);
        code += length;
        if (*code)
            pen_printf(pen, style, "%*s", TAB_WIDTH - (pen->x - start) % TAB_WIDTH, "");
    }
}

static void draw_row(struct app *app, const struct source *view, size_t row, uint64_t peak)
{
    const struct hot_line *line = heat_of_row(view, row);
    struct pen pen = list_pen(&view->list, &app->screen, row);
    uint64_t whole = whole_weight(app);

    if (line) {
        pen_printf(&pen, line->self ? PLAIN : STYLE(0, DIM), "%6s ",
                   share_of(line->self, whole).text);
        draw_heat(&pen, BAR_WIDTH, line->total, peak, whole);
    } else {
        pen_take(&pen, 14 + BAR_WIDTH);
    }
    if (has_text(view)) {
        const char *code = view->text.lines.items[row];

        pen_printf(&pen, STYLE(0, DIM), " %5zu  ", row + 1);
        draw_code(&pen,
                  search_matches(&app->search, code) ? STYLE(TEAL, BOLD | UNDERLINED)
                                                     : STYLE(0, line ? BOLD : 0),
                  code);
    } else if (line && line->line) {
        pen_printf(&pen, PLAIN, " %s:%u", profile_text(&app->inspection->profile, line->file),
                   line->line);
    } else {
        pen_write(&pen, STYLE(0, DIM), " (no line)");
    }
}

static void draw(struct app *app, void *state, struct area area)
{
    struct source *view = state;
    struct screen *screen = &app->screen;
    struct pen pen = pen_at(screen, 1, area.top);
    uint64_t peak = 0;
    uint64_t elsewhere = 0;
    int y = area.top + 1;

    refresh(app, view, area.height - 2);
    VECTOR_EACH (line, &view->heat.lines) {
        peak = line->total > peak ? line->total : peak;
        elsewhere += has_text(view) && (line->file != view->file || !line->line) ? line->total : 0;
    }
    draw_function(app, &pen, view->function, 0);
    if (!view->file) {
        draw_paragraph(screen, y + 1, STYLE(0, DIM),
                       "This function has no line information. Build it with -g, install its "
                       "debug symbols, or give --debug-dir.");
        return;
    }
    if (view->problem && !view->is_coming)
        y = draw_error(screen, y, view->problem);
    pen = pen_at(screen, 1, y < area.top + area.height ? y : -1);
    pen_printf(&pen, STYLE(0, BOLD), "%6s %6s %*s  line  ", "self", "total", BAR_WIDTH, "");
    if (elsewhere)
        pen_printf(&pen, STYLE(AMBER, 0), "(%s is not in this file) ",
                   share_of(elsewhere, whole_weight(app)).text);
    pen_write(&pen, STYLE(0, DIM),
              has_text(view) ? profile_text(&app->inspection->profile, view->file) : "");
    list_fit(&view->list, has_text(view) ? view->text.lines.count : view->heat.lines.count,
             (struct area){y + 1, area.top + area.height - y - 1});
    for (size_t row = view->list.first; row < list_end(&view->list); row++)
        draw_row(app, view, row, peak);
}

/* The next line that matches the search or, without one, that has samples. */
static void select_next(struct app *app, struct source *view)
{
    for (size_t step = 1; has_text(view) && step <= view->list.count; step++) {
        size_t row = (view->list.selected + step) % view->list.count;

        if (app->search.is_active ? search_matches(&app->search, view->text.lines.items[row])
                                  : heat_of_row(view, row) != NULL) {
            select_in_middle(view, row, view->list.area.height);
            return;
        }
    }
    app_say(app, "no line matches");
}

static bool handle(struct app *app, void *state, const struct input *input)
{
    struct source *view = state;

    if (input->key == 'n')
        select_next(app, view);
    return input->key == 'n' || list_handle(&view->list, input) != LIST_IGNORED;
}

static uint32_t selected_function(struct app *app, void *state)
{
    (void)app;
    return ((const struct source *)state)->function;
}

const struct view view_source = {
    .title = "source",
    .keys = "n next  c callers  m measure  esc back  / search  o link  space freeze",
    .state_size = sizeof(struct source),
    .deinit = deinit,
    .enter = enter,
    .tick = tick,
    .selected_function = selected_function,
    .draw = draw,
    .handle = handle,
};
