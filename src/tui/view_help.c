/* Every key, below whatever the profile has to confess. */
#include "tui/widgets.h"

/* A row with no keys is a heading. */
static const struct {
    const char *keys;
    const char *action;
} ROWS[] = {
    {NULL, "Everywhere"},
    {"j k, arrows, wheel", "move; PgUp PgDn by a page; g G to the ends"},
    {"enter, l, click again", "open the selected row"},
    {"esc, h, right-click", "go back; from the functions, stop sampling"},
    {"/", "search by regular expression; esc clears it"},
    {"?  q", "this help; quit"},
    {NULL, "Processes"},
    {"s  r", "sort by CPU, name or PID; reload"},
    {NULL, "A profile"},
    {"f  t", "the flame view; the stream view"},
    {"c  s", "callers and callees of the selected function; its source"},
    {"m", "measure the selected function's calls: their rate and latency"},
    {"T  e", "show only one thread; the recording's next event"},
    {"i", "sort the functions by total, or by self"},
    {"space", "freeze the view, while sampling goes on"},
    {"w  o", "save what is shown as a recording; copy a link (--repo)"},
    {NULL, "Flame"},
    {"h j k l, click", "walk: sideways, to the hottest child, to the parent"},
    {"enter  esc  r", "zoom in; zoom out; reset"},
    {"hover, i", "details of a block"},
    {"n", "the next match, here and in the source"},
    {NULL, "Measure"},
    {"r  a", "start again; every process, or only the profiled one"},
    {NULL, "Stream"},
    {"h l  j k", "earlier and later; deeper and shallower"},
};

struct help {
    size_t first;
};

struct caveats {
    struct screen *screen;
    int y;
};

static void draw_caveat(void *context, const char *sentence)
{
    struct caveats *caveats = context;

    caveats->y = draw_paragraph(caveats->screen, caveats->y, STYLE(AMBER, 0), sentence);
}

static void enter(struct app *app, void *state)
{
    (void)app;
    ((struct help *)state)->first = 0;
}

static void draw(struct app *app, void *state, struct area area)
{
    const struct help *view = state;
    struct inspection *inspection = app->inspection;
    struct caveats caveats = {&app->screen, area.top};

    if (inspection && view->first == 0) {
        struct report report = {&inspection->profile, &inspection->tally,
                                .is_complete = inspection->is_complete};

        describe_caveats(&report, draw_caveat, &caveats);
        describe_naming_gaps(&report, draw_caveat, &caveats);
    }
    for (size_t row = view->first; row < COUNT_OF(ROWS) && caveats.y < area.top + area.height;
         row++) {
        struct pen pen = pen_at(&app->screen, 1, caveats.y++);
        bool is_match = search_matches(app_search(app), ROWS[row].action);

        if (ROWS[row].keys)
            pen_printf(&pen, STYLE(BLUE, BOLD), " %-22s", ROWS[row].keys);
        pen_write(&pen, is_match ? STYLE(TEAL, UNDERLINED) : STYLE(0, ROWS[row].keys ? 0 : BOLD),
                  ROWS[row].action);
    }
}

static bool handle(struct app *app, void *state, const struct input *input)
{
    struct help *view = state;
    struct list scroll = {view->first, view->first, COUNT_OF(ROWS), {0, app->screen.height / 2}};

    if (input->key == '?' || input->key == MOUSE_CLICK) {
        app_go_back(app);
        return true;
    }

    bool is_handled = list_handle(&scroll, input) != LIST_IGNORED;

    view->first = scroll.selected;
    return is_handled;
}

const struct view view_help = {
    .title = "help",
    .keys = "j/k scroll  esc back",
    .state_size = sizeof(struct help),
    .enter = enter,
    .draw = draw,
    .handle = handle,
};
