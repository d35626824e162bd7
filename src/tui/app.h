/* What the views of the terminal UI share. A view draws from `service`, and keeps only what its
 * user has done: a selection, a zoom, a place in a list. */
#pragma once

#include "service/call_meter.h"
#include "service/inspection.h"
#include "service/search.h"
#include "tui/list.h"
#include "tui/tui.h"

struct app;

struct view {
    const char *title;
    const char *keys; /* for the hint line, as "key action" with two spaces between */
    size_t state_size;
    void (*deinit)(void *state);
    /* These may be NULL. `enter` is called each time the view is opened. */
    void (*enter)(struct app *app, void *state);
    /* Does what is due, and returns when to be called next. */
    uint64_t (*tick)(struct app *app, void *state);
    /* The function that `c`, `s`, `m` and `o` act on, or 0. */
    uint32_t (*selected_function)(struct app *app, void *state);

    void (*draw)(struct app *app, void *state, struct area area);
    /* Returns false for input that it leaves to the keys that all views share. */
    bool (*handle)(struct app *app, void *state, const struct input *input);
};

#define VIEWS(X) \
    X(processes) X(functions) X(flame) X(stream) X(callers) X(source) X(measure) X(threads) X(help)

enum view_id {
#define VIEW_ID(name) VIEW_##name,
    VIEWS(VIEW_ID)
#undef VIEW_ID
    VIEW_COUNT
};

#define DECLARE_VIEW(name) extern const struct view view_##name;
VIEWS(DECLARE_VIEW)
#undef DECLARE_VIEW

extern const struct view *const views[VIEW_COUNT];

enum prompt {
    PROMPT_NONE,
    PROMPT_SEARCH,
    PROMPT_SAVE,
    PROMPT_OVERWRITE,
};

struct app {
    const struct tui_options *options;
    struct terminal terminal;
    struct screen screen;
    bool needs_drawing;
    bool should_quit;

    VECTOR(enum view_id) trail; /* the last is in front, and Escape goes back along it */
    void *states[VIEW_COUNT];

    struct inspection *inspection; /* NULL in the process table */
    char *subject;                 /* what is being looked at, for the header */
    bool is_arming;
    uint32_t function;        /* of the views of callers, source and measure */
    struct call_meter *meter; /* only while the view of it is in sight */

    struct search process_search;
    struct search search;
    enum prompt prompt;
    struct buffer typed;

    char *message; /* in place of the hints, until the next key or for a few seconds */
    uint64_t message_ends_ns;
    struct error *error; /* until the next key */
};

static inline enum view_id app_view(const struct app *app)
{
    return VECTOR_LAST(&app->trail);
}

static inline struct search *app_search(struct app *app)
{
    return app->inspection ? &app->search : &app->process_search;
}

void app_deinit(struct app *app);
void app_draw(struct app *app);

/* Brings a view to the front. If it is on the trail already, this goes back to it. */
void app_open_view(struct app *app, enum view_id view);
/* Leaving the table of functions ends sampling. */
void app_go_back(struct app *app);
/* Removes the probes, and their view from the trail, if it was left for any view but the help. */
void app_drop_unseen_meter(struct app *app);
/* Takes `inspection`. */
void app_inspect(struct app *app, struct inspection *inspection, const char *subject);
void app_sample(struct app *app, struct target target, const char *subject);

void app_say(struct app *app, const char *format, ...) PRINTF_LIKE(2, 3);
/* Takes `error`, which may be NULL. */
void app_show_error(struct app *app, struct error *error);

/* In keys.c. */
void app_handle(struct app *app, const struct input *input);
