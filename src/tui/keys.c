/* The keys that all views share, and the prompt. */
#include "format/wording.h"
#include "service/rankings.h"
#include "tui/app.h"

#include <unistd.h>

enum {
    TYPED_LIMIT = 512
};

static void open_prompt(struct app *app, enum prompt prompt, const char *text)
{
    app->prompt = prompt;
    app->typed.size = 0;
    buffer_append_string(&app->typed, text);
}

static void save(struct app *app)
{
    struct recording_options file = app->options->saving;
    uint64_t samples = 0;

    file.path = buffer_string(&app->typed);

    struct error *error = strcmp(file.path, "-") == 0
                              ? error_new("a recording cannot be written to the terminal")
                              : inspection_save(app->inspection, &file, &samples);

    if (error)
        app_show_error(app, error);
    else
        app_say(app, "saved %s samples to %s", figure_count(samples).text, file.path);
}

static void edit(struct buffer *typed, int key)
{
    if (key == KEY_CLEAR_LINE)
        typed->size = 0;
    else if (key == KEY_BACKSPACE)
        while (typed->size && (typed->data[--typed->size] & 0xc0) == 0x80)
            continue;
    else if (key >= ' ' && key < KEY_UP && typed->size < TYPED_LIMIT)
        buffer_append_byte(typed, (uint8_t)key);
}

static void handle_prompt(struct app *app, int key)
{
    enum prompt prompt = app->prompt;

    if (key >= MOUSE_CLICK)
        return;
    if (prompt == PROMPT_OVERWRITE || key == KEY_ENTER || key == KEY_ESCAPE)
        app->prompt = PROMPT_NONE;
    else
        edit(&app->typed, key);

    const char *typed = buffer_string(&app->typed);

    if (prompt == PROMPT_SEARCH && key != KEY_ENTER)
        search_set(app_search(app), key == KEY_ESCAPE ? "" : typed);
    else if (prompt == PROMPT_SAVE && key == KEY_ENTER && access(typed, F_OK) == 0)
        app->prompt = PROMPT_OVERWRITE;
    else if ((prompt == PROMPT_SAVE && key == KEY_ENTER && *typed) ||
             (prompt == PROMPT_OVERWRITE && key == 'y'))
        save(app);
}

static uint32_t selected_function(struct app *app)
{
    const struct view *view = views[app_view(app)];
    uint32_t function =
        view->selected_function ? view->selected_function(app, app->states[app_view(app)]) : 0;

    if (!function)
        app_say(app, "select a function first");
    return function;
}

static void open_for_function(struct app *app, enum view_id view)
{
    uint32_t function = selected_function(app);

    if (!function)
        return;
    app->function = function;
    app_open_view(app, view);
}

static void copy_link(struct app *app)
{
    uint32_t function = selected_function(app);
    CLEANUP(hottest_lines_deinit) struct hottest_lines lines = {0};

    if (!function)
        return;
    find_hottest_lines(&app->inspection->tree, &lines);

    uint32_t line = lines.by_function.items[function];
    SCOPED_FREE char *url =
        repository_link(&app->options->repository, &app->inspection->profile, line);

    if (url) {
        terminal_copy(url);
        app_say(app, "link copied: %s", url);
    } else if (!app->options->repository.name) {
        app_say(app, "no link: start hotline with --repo ORG/REPO");
    } else if (!line) {
        app_say(app, "no link: this function has no line information");
    } else {
        app_say(app, "no link: --strip does not lead to %s",
                profile_text(&app->inspection->profile,
                             app->inspection->profile.locations.items[line].file));
    }
}

static void show_next_event(struct app *app)
{
    struct inspection *inspection = app->inspection;
    size_t count = inspection->profile.events.count;

    if (count < 2) {
        app_say(app, "this profile has one event");
        return;
    }
    app_show_error(
        app, inspection_show_event(inspection,
                                   (uint32_t)((inspection->tally.selection.event + 1) % count)));
    app_inspect(app, inspection, app->subject);
}

/* These two are alternatives, and Escape leads from either to the table of functions. */
static void open_graph(struct app *app, enum view_id view)
{
    bool is_open = app_view(app) == view;

    app->trail.count = 1;
    if (!is_open)
        app_open_view(app, view);
}

static void handle_profile_key(struct app *app, int key)
{
    switch (key) {
    case 'f':
        open_graph(app, VIEW_flame);
        break;
    case 't':
        open_graph(app, VIEW_stream);
        break;
    case 'c':
        open_for_function(app, VIEW_callers);
        break;
    case 's':
        open_for_function(app, VIEW_source);
        break;
    case 'm':
        open_for_function(app, VIEW_measure);
        break;
    case 'T':
        app_open_view(app, VIEW_threads);
        break;
    case 'e':
        show_next_event(app);
        break;
    case 'o':
        copy_link(app);
        break;
    case 'w':
        open_prompt(app, PROMPT_SAVE, "hotline.rec");
        break;
    case ' ':
        inspection_freeze(app->inspection, !app->inspection->is_frozen);
        break;
    default:
        break;
    }
}

static void handle_shared_key(struct app *app, int key)
{
    int motion = key_as_motion(key);

    if (key == 'q')
        app->should_quit = true;
    else if (key == '?')
        app_open_view(app, VIEW_help);
    else if (key == '/')
        open_prompt(app, PROMPT_SEARCH, "");
    else if (key == KEY_ESCAPE || motion == KEY_LEFT || key == MOUSE_RIGHT_CLICK)
        app_go_back(app);
    else if (app->inspection)
        handle_profile_key(app, key);
}

void app_handle(struct app *app, const struct input *input)
{
    enum view_id view = app_view(app);

    if (input->key == KEY_NONE)
        return;
    if (input->key == MOUSE_MOVE) {
        app->needs_drawing |= views[view]->handle(app, app->states[view], input);
        return;
    }
    app->needs_drawing = true;
    free(TAKE(app->message));
    error_free(TAKE(app->error));
    if (app->prompt)
        handle_prompt(app, input->key);
    else if (input->key == KEY_ESCAPE && app_search(app)->is_active)
        search_set(app_search(app), "");
    else if (!views[view]->handle(app, app->states[view], input))
        handle_shared_key(app, input->key);
    app_drop_unseen_meter(app);
}
