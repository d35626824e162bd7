#include "tui/app.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

/* A lone Escape is the key, unless the rest of a sequence follows within this. */
static const uint64_t ESCAPE_WAIT_NS = 15 * NS_PER_MS;
/* A search through many names is done in slices, with keys answered between them. */
static const uint64_t SEARCH_SLICE_NS = 8 * NS_PER_MS;

struct keyboard {
    char bytes[1024];
    size_t size;
    uint64_t is_all_ns; /* when to stop waiting for the rest of what is there */
    bool went_first;
};

static uint64_t earlier(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static void handle_keys(struct app *app, struct keyboard *keyboard)
{
    bool is_all = clock_now(CLOCK_MONOTONIC) >= keyboard->is_all_ns ||
                  keyboard->size == sizeof(keyboard->bytes);
    size_t at = 0;
    struct input input;

    for (size_t taken = 0; at < keyboard->size && !app->should_quit; at += taken) {
        taken = input_parse(keyboard->bytes + at, keyboard->size - at, is_all, &input);
        if (!taken)
            break;
        /* A key acts on what the one before it left on the screen. */
        if (app->needs_drawing && input.key != MOUSE_MOVE && !app->prompt)
            app_draw(app);
        app_handle(app, &input);
    }
    keyboard->size -= at;
    memmove(keyboard->bytes, keyboard->bytes + at, keyboard->size);
}

static void read_keys(struct app *app, struct keyboard *keyboard)
{
    ssize_t got = read(app->terminal.input_fd, keyboard->bytes + keyboard->size,
                       sizeof(keyboard->bytes) - keyboard->size);

    if (got <= 0) {
        app->should_quit = got == 0 || (errno != EINTR && errno != EAGAIN);
        return;
    }
    keyboard->size += (size_t)got;
    keyboard->is_all_ns = clock_now(CLOCK_MONOTONIC) + ESCAPE_WAIT_NS;
}

/* Does the work that needs no input, and returns when there will be more. */
static uint64_t do_due_work(struct app *app)
{
    enum view_id id = app_view(app);
    uint64_t due_ns = views[id]->tick ? views[id]->tick(app, app->states[id]) : UINT64_MAX;
    uint64_t search_version = app->search.version;

    if (app->message && clock_now(CLOCK_MONOTONIC) >= app->message_ends_ns) {
        free(TAKE(app->message));
        app->needs_drawing = true;
    }
    if (app->message)
        due_ns = earlier(due_ns, app->message_ends_ns);
    if (!app->inspection)
        return due_ns;
    if (!search_advance(&app->search, &app->inspection->profile, SEARCH_SLICE_NS))
        due_ns = 0;
    app->needs_drawing |= app->search.version != search_version;
    return earlier(due_ns, inspection_due_ns(app->inspection));
}

static void serve(struct app *app, struct keyboard *keyboard, uint64_t due_ns)
{
    struct inspection *inspection = app->inspection;
    struct pollfd fds[] = {
        {app->terminal.input_fd, POLLIN, 0},
        {app->terminal.signal_fd, POLLIN, 0},
        {inspection ? inspection_fd(inspection) : -1, POLLIN, 0},
        {app->meter ? call_meter_fd(app->meter) : -1, POLLIN, 0},
    };

    poll(fds, COUNT_OF(fds),
         clock_timeout_ms(keyboard->size ? earlier(due_ns, keyboard->is_all_ns) : due_ns));
    /* A key goes first. Work has its turn when the answer has been drawn. */
    keyboard->went_first = fds[0].revents && !keyboard->went_first;
    if (inspection && !keyboard->went_first &&
        (fds[2].revents || clock_now(CLOCK_MONOTONIC) >= inspection_due_ns(inspection)))
        app_show_error(app, inspection_work(inspection, &app->needs_drawing));
    if (fds[3].revents) {
        call_meter_work(app->meter);
        app->needs_drawing = true;
    }
    if (fds[1].revents) {
        app->should_quit = !terminal_handle_signals(&app->terminal);
        app->needs_drawing = true;
        screen_forget(&app->screen);
    }
    if (fds[0].revents)
        read_keys(app, keyboard);
    handle_keys(app, keyboard);
}

static struct error *run(struct app *app)
{
    const struct tui_options *options = app->options;
    struct keyboard keyboard = {0};

    if (options->filter)
        search_set(&app->process_search, options->filter);
    if (options->file)
        app_inspect(app, options->file, options->subject);
    else if (options->samples_at_once)
        app_sample(app, options->live.target, options->subject);
    else
        app_open_view(app, VIEW_processes);
    if (app->error)
        return TAKE(app->error);
    while (!app->should_quit) {
        uint64_t due_ns = do_due_work(app);

        if (app->needs_drawing)
            app_draw(app);
        serve(app, &keyboard, due_ns);
    }
    return NULL;
}

struct error *tui_run(const struct tui_options *options)
{
    struct app app = {.options = options, .screen.terminal = &app.terminal};
    struct error *error = terminal_open(&app.terminal);

    if (error) {
        inspection_close(options->file);
        return error;
    }
    error = run(&app);
    terminal_close(&app.terminal);
    app_deinit(&app);
    return error;
}
