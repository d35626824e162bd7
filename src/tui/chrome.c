#include "tui/chrome.h"

#include "format/wording.h"
#include "tui/widgets.h"

enum {
    LEAST_SUBJECT_WIDTH = 12
};

static void describe_state(const struct app *app, struct buffer *out)
{
    const struct inspection *inspection = app->inspection;
    const struct profile *profile = &inspection->profile;

    switch (inspection->state) {
    case INSPECTION_SAMPLING:
        if (inspection->options.mode == MODE_OFF_CPU)
            buffer_append_string(out, "timing waits");
        else
            buffer_printf(out, "sampling %s Hz", property_value(profile, "frequency"));
        buffer_printf(out, " (%s)", property_value(profile, "sampler"));
        break;
    case INSPECTION_TARGET_EXITED:
        buffer_append_string(out, "process exited");
        break;
    case INSPECTION_TIME_IS_UP:
        buffer_append_string(out, "sampling stopped");
        break;
    case INSPECTION_OF_FILE:
        buffer_append_string(out, inspection->is_complete ? "recording" : "incomplete recording");
        break;
    }
    if (inspection->is_frozen)
        buffer_append_string(out, ", frozen");
}

static void draw_header(struct app *app)
{
    struct pen pen = pen_at(&app->screen, 0, 0);
    bool has_subject = app->inspection || app->is_arming;
    SCOPED_BUFFER(state);

    if (app->is_arming)
        buffer_printf(&state, "arming sampler%s", glyph(&app->screen, "…", "..."));
    else if (app->inspection)
        describe_state(app, &state);
    else
        buffer_append_string(&state, "nothing is sampled until you open a process");
    pen.attributes = REVERSED;
    pen_write(&pen, STYLE(0, BOLD), " hotline  ");
    if (!app->is_arming)
        pen_printf(&pen, PLAIN, "%s  ", views[app_view(app)]->title);

    int room = pen.end - pen.x - screen_text_width(&app->screen, buffer_string(&state)) - 2;
    struct pen subject =
        pen_take(&pen, has_subject && room < LEAST_SUBJECT_WIDTH ? LEAST_SUBJECT_WIDTH : room);

    pen_write(&subject, STYLE(0, BOLD), has_subject ? app->subject : "");
    pen_fill(&subject, PLAIN);
    pen_printf(&pen, PLAIN, " %s", buffer_string(&state));
    pen_fill(&pen, PLAIN);
}

static void draw_amount(struct pen *pen, const struct tally *tally)
{
    const char *name = profile_text(tally->profile, tally_event(tally).name);
    bool has_others = tally->profile->events.count > 1;

    if (tally_times_waits(tally)) {
        pen_write(pen, PLAIN, figure_time(tally->period).text);
        pen_printf(pen, STYLE(BLUE, 0), " of %s time", name);
        return;
    }
    pen_printf(pen, PLAIN, "%s samples", figure_count(tally->samples).text);
    if (has_others || (strcmp(name, "cpu-clock") != 0 && strcmp(name, "samples") != 0))
        pen_printf(pen, STYLE(BLUE, 0), " of %s%s", name, has_others ? " (e: next)" : "");
}

static void draw_totals(struct app *app, int y)
{
    const struct inspection *inspection = app->inspection;
    const struct profile *profile = &inspection->profile;
    struct event event = tally_event(&inspection->tally);
    struct pen pen = pen_at(&app->screen, 1, y);

    draw_amount(&pen, &inspection->tally);
    pen_printf(&pen, PLAIN, " in %.1f s, ", (double)profile->duration_ns / NS_PER_SECOND);
    pen_printf(&pen, event.lost ? STYLE(RED, BOLD) : PLAIN, "%s lost",
               figure_count(event.lost).text);
    pen_write(&pen, PLAIN, ", ");
    pen_printf(&pen, inspection->truncated ? STYLE(AMBER, 0) : PLAIN, "%s truncated",
               inspection->truncated ? share_of(inspection->truncated, whole_weight(app)).text
                                     : "0");
    if (inspection->tree.only_tid)
        pen_printf(&pen, STYLE(BLUE, BOLD), "  thread %u only", inspection->tree.only_tid);
    if (profile->notices.count)
        pen_printf(&pen, STYLE(AMBER, BOLD), "  %zu notice%s (?)", profile->notices.count,
                   plural(profile->notices.count));

    SCOPED_FREE char *download = debuginfod_status(app->options->live.debuginfod);

    if (download)
        pen_printf(&pen, STYLE(0, DIM), "  %s", download);
}

/* Whole hints, as many as fit before the last two, which every view has. */
static void draw_hints(struct pen *pen, const char *keys)
{
    static const char LAST[] = "? help  q quit";
    SCOPED_FREE char *hints = xasprintf("%s  ", keys);
    size_t room =
        pen->end - pen->x > (int)strlen(LAST) ? (size_t)(pen->end - pen->x) - strlen(LAST) : 0;
    size_t fitting = 0;

    for (const char *gap = hints; (gap = strstr(gap, "  ")) && (size_t)(gap - hints) + 2 <= room;
         gap += 2)
        fitting = (size_t)(gap - hints) + 2;

    SCOPED_FREE char *line = xasprintf("%.*s%s", (int)fitting, hints, LAST);

    for (const char *hint = line; *hint;) {
        size_t key_length = strcspn(hint, " ");
        const char *gap = strstr(hint, "  ");
        size_t length = gap ? (size_t)(gap - hint) + 2 : strlen(hint);

        pen_write_part(pen, STYLE(BLUE, BOLD), hint, key_length);
        pen_write_part(pen, PLAIN, hint + key_length, length - key_length);
        hint += length;
    }
}

static void draw_prompt(struct app *app, struct pen *pen)
{
    const char *typed = buffer_string(&app->typed);

    if (app->prompt == PROMPT_OVERWRITE) {
        pen_printf(pen, STYLE(AMBER, BOLD), "Replace the existing file? (y/n) %s", typed);
        return;
    }
    pen_write(pen, STYLE(BLUE, BOLD), app->prompt == PROMPT_SAVE ? "Save as: " : "/");
    /* The end is what is being typed. */
    while (*typed && screen_text_width(&app->screen, typed) >= pen->end - pen->x)
        do
            typed++;
        while ((*typed & 0xc0) == 0x80);
    pen_write(pen, PLAIN, typed);
    pen_write(pen, STYLE(0, REVERSED), " ");
    if (app->prompt == PROMPT_SEARCH && app_search(app)->is_active && app_search(app)->is_literal)
        pen_write(pen, STYLE(0, DIM), "  (as plain text)");
}

static void draw_footer(struct app *app, int y)
{
    struct pen pen = pen_at(&app->screen, 1, y);
    const struct search *search = app_search(app);

    if (app->prompt) {
        draw_prompt(app, &pen);
    } else if (app->message) {
        pen_write(&pen, STYLE(0, BOLD), app->message);
    } else if (!app->is_arming) {
        if (search->is_active)
            pen_printf(&pen, STYLE(TEAL, BOLD), "/%s (esc clears)  ", search->pattern);
        draw_hints(&pen, views[app_view(app)]->keys);
    }
}

struct area chrome_draw(struct app *app)
{
    struct screen *screen = &app->screen;
    int top = 0;

    draw_footer(app, screen->height - 1);
    draw_header(app);
    top++;
    if (app->inspection)
        draw_totals(app, top++);
    if (app->error)
        top = draw_error(screen, top, app->error);
    return (struct area){top, screen->height - 1 - top};
}
