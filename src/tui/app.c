#include "tui/app.h"

#include "tui/chrome.h"

static const uint64_t MESSAGE_NS = 4 * NS_PER_SECOND;

#define VIEW_ADDRESS(name) &view_##name,
const struct view *const views[VIEW_COUNT] = {VIEWS(VIEW_ADDRESS)};
#undef VIEW_ADDRESS

static void drop_state(struct app *app, enum view_id id)
{
    if (app->states[id] && views[id]->deinit)
        views[id]->deinit(app->states[id]);
    free(TAKE(app->states[id]));
}

/* What the views hold are ids in the tree that is going. */
static void drop_profile_states(struct app *app)
{
    for (enum view_id id = 0; id < VIEW_COUNT; id++)
        if (id != VIEW_processes)
            drop_state(app, id);
    app->trail.count = 0;
}

static void close_inspection(struct app *app)
{
    call_meter_free(TAKE(app->meter));
    drop_profile_states(app);
    search_deinit(&app->search);
    inspection_close(TAKE(app->inspection));
}

void app_deinit(struct app *app)
{
    close_inspection(app);
    drop_state(app, VIEW_processes);
    search_deinit(&app->process_search);
    screen_deinit(&app->screen);
    VECTOR_FREE(&app->trail);
    buffer_deinit(&app->typed);
    error_free(app->error);
    free(app->message);
    free(app->subject);
}

void app_draw(struct app *app)
{
    screen_begin(&app->screen);

    struct area area = chrome_draw(app);

    if (!app->is_arming && area.height > 0)
        views[app_view(app)]->draw(app, app->states[app_view(app)], area);
    screen_flush(&app->screen);
    app->needs_drawing = false;
}

void app_open_view(struct app *app, enum view_id view)
{
    for (size_t i = 0; i < app->trail.count; i++)
        if (app->trail.items[i] == view)
            app->trail.count = i;
    VECTOR_PUSH(&app->trail, view);
    if (!app->states[view])
        app->states[view] = xcalloc(1, views[view]->state_size);
    if (views[view]->enter)
        views[view]->enter(app, app->states[view]);
    app->needs_drawing = true;
}

void app_go_back(struct app *app)
{
    if (app->trail.count > 1) {
        app->trail.count--;
    } else if (app->inspection && app->inspection->state != INSPECTION_OF_FILE) {
        close_inspection(app);
        app_open_view(app, VIEW_processes);
    }
}

void app_drop_unseen_meter(struct app *app)
{
    size_t front = app->trail.count - 1 - (app->trail.count > 1 && app_view(app) == VIEW_help);
    size_t kept = 0;

    if (app->trail.items[front] == VIEW_measure)
        return;
    call_meter_free(TAKE(app->meter));
    VECTOR_EACH (view, &app->trail)
        if (*view != VIEW_measure)
            app->trail.items[kept++] = *view;
    app->trail.count = kept;
}

static void set_subject(struct app *app, const char *subject)
{
    char *copy = xstrdup(subject);

    free(app->subject);
    app->subject = copy;
}

void app_inspect(struct app *app, struct inspection *inspection, const char *subject)
{
    set_subject(app, subject);
    drop_profile_states(app);
    app->inspection = inspection;
    app_open_view(app, VIEW_functions);
}

void app_sample(struct app *app, struct target target, const char *subject)
{
    struct live_options options = app->options->live;
    struct inspection *inspection;

    options.target = target;
    set_subject(app, subject);
    app->is_arming = true;
    app_draw(app);
    app->is_arming = false;
    app_show_error(app, inspection_open_live(&options, &inspection));
    if (inspection)
        app_inspect(app, inspection, subject);
}

void app_say(struct app *app, const char *format, ...)
{
    SCOPED_BUFFER(text);
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    free(app->message);
    app->message = buffer_take_string(&text);
    app->message_ends_ns = clock_now(CLOCK_MONOTONIC) + MESSAGE_NS;
    app->needs_drawing = true;
}

void app_show_error(struct app *app, struct error *error)
{
    if (!error)
        return;
    error_free(app->error);
    app->error = error;
    app->needs_drawing = true;
}
