#include "tui/widgets.h"

#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <stdio.h>

uint64_t whole_weight(const struct app *app)
{
    return app->inspection->tree.nodes.items[0].total;
}

struct figure share_of(uint64_t part, uint64_t whole)
{
    struct figure figure = {"<0.1%"};
    double percent = whole ? 100 * (double)part / (double)whole : 0;

    if (part == 0 || percent >= 0.05)
        snprintf(figure.text, sizeof(figure.text), "%.1f%%", percent);
    return figure;
}

struct figure short_count(uint64_t count)
{
    struct figure figure = figure_count(count);
    double scaled = (double)count / 1e3;

    for (const char *unit = "MGTPE"; *unit && strlen(figure.text) > 9; unit++) {
        scaled /= 1e3;
        if (scaled < 1000)
            snprintf(figure.text, sizeof(figure.text), "%.1f%c", scaled, *unit);
    }
    return figure;
}

struct figure short_weight(const struct app *app, uint64_t weight)
{
    return tally_times_waits(&app->inspection->tally) ? figure_time(weight) : short_count(weight);
}

const char *weight_title(const struct app *app)
{
    const struct tally *tally = &app->inspection->tally;

    return tally_times_waits(tally) ? "time" : tally_unit(tally);
}

void draw_bar(struct pen *pen, int width, uint64_t weight, uint64_t peak)
{
    static const char *const PARTS[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    struct pen bar = pen_take(pen, width);
    struct style style = STYLE(heat_colour(weight, peak), 0);
    int eighths = weight && peak ? (int)((double)weight / (double)peak * width * 8 + 0.5) : 0;

    /* In reverse, a bar would look like its own remainder. */
    if (bar.attributes & REVERSED) {
        struct pen background = bar;

        background.attributes = bar.attributes = 0;
        pen_fill(&background, PLAIN);
    }
    eighths += weight && !eighths;
    for (; eighths >= 8; eighths -= 8)
        pen_write(&bar, style, glyph(pen->screen, "█", "#"));
    pen_write(&bar, style, glyph(pen->screen, PARTS[eighths], eighths ? "|" : ""));
}

void draw_heat(struct pen *pen, int bar_width, uint64_t weight, uint64_t peak, uint64_t whole)
{
    pen_printf(pen, weight ? STYLE(heat_colour(weight, peak), 0) : STYLE(0, DIM), "%6s ",
               share_of(weight, whole).text);
    draw_bar(pen, bar_width, weight, peak);
}

static size_t word_length(const char *text)
{
    size_t length = 0;

    while (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] & 0x80)
        length++;
    return length;
}

/* Scopes in blue, what is in angle brackets in teal, punctuation faint, and the name itself bold.
 */
static void draw_highlighted(struct pen *pen, const char *name)
{
    bool is_qualified = strpbrk(name, ":<");
    int depth = 0;

    for (size_t length; *name && pen->x < pen->end; name += length) {
        struct style style = STYLE(0, is_qualified ? DIM : 0);

        length = word_length(name);
        if (length && depth > 0)
            style = STYLE(TEAL, 0);
        else if (length && is_qualified)
            style = strncmp(name + length, "::", 2) == 0 ? STYLE(BLUE, 0) : STYLE(0, BOLD);
        depth += (*name == '<') - (*name == '>' && depth > 0);
        length += !length;
        pen_write_part(pen, style, name, length);
    }
}

/* It turns with the profile's time, and so stands still in a frozen view. */
static const char *spinner(const struct app *app)
{
    static const char *const DOTS[] = {"⠋", "⠙", "⠸", "⠴", "⠦", "⠇"};
    static const char *const STROKES[] = {"|", "/", "-", "\\"};
    uint64_t step = app->inspection->shown_ns / (100 * NS_PER_MS);

    return glyph(&app->screen, DOTS[step % COUNT_OF(DOTS)], STROKES[step % COUNT_OF(STROKES)]);
}

void draw_function(struct app *app, struct pen *pen, uint32_t function, uint32_t line)
{
    const struct live_tree *tree = &app->inspection->tree;
    const struct function *row = &tree->profile->functions.items[function];
    const char *name = profile_text(tree->profile, row->name);
    bool is_kernel = tree->functions.items[function].is_kernel;

    pen_link(pen, repository_link(&app->options->repository, tree->profile, line));
    if (is_kernel || row->is_unnamed)
        pen_write(pen, STYLE(is_kernel ? PURPLE : 0, 0), name);
    else
        draw_highlighted(pen, name);
    pen_link(pen, NULL);
    if (live_tree_is_pending(tree, function))
        pen_printf(pen, STYLE(AMBER, 0), " %s", spinner(app));
}

void draw_line(const struct app *app, struct pen *pen, uint32_t line)
{
    const struct profile *profile = &app->inspection->profile;
    const struct location *location = &profile->locations.items[line];

    if (location->line)
        pen_printf(pen, STYLE(0, DIM), "  %s:%u",
                   path_basename(profile_text(profile, location->file)), location->line);
}

const char *object_label(const struct app *app, uint32_t object)
{
    const char *path = object_path(&app->inspection->profile, object);

    return strcmp(path, "[kernel]") == 0 ? "kernel" : path_basename(path);
}

void draw_block(struct app *app, struct pen pen, uint32_t node, enum label_style state,
                bool is_selected)
{
    const struct live_tree *tree = &app->inspection->tree;
    const struct tree_node *row = &tree->nodes.items[node];
    const char *name = live_tree_node_name(tree, node);
    bool is_match = search_matches_node(&app->search, tree, node);
    bool has_colour = app->terminal.depth != COLOURS_NONE;
    bool is_waiting = label_is_wait(state) && label_shows_waiting(row->style);
    struct style style = {
        INK, is_match ? MATCH_FILL : block_fill(name, is_waiting ? state : row->style), 0};

    /* Without colour, only matches are filled in during a search. */
    if (!has_colour && (is_match || !app->search.is_active))
        style.attributes = REVERSED;
    if (is_selected)
        style = STYLE(0, has_colour ? REVERSED | BOLD : BOLD | UNDERLINED);
    /* Neighbours may well have the same fill. */
    if (is_selected)
        pen_write(&pen, style, ">");
    else
        pen_write(&pen, style, glyph(pen.screen, "▏", "|"));
    pen_write(&pen, style, name);
    if (row->style == LABEL_KERNEL && !has_colour)
        pen_write(&pen, style, " [k]");
    if (node_is_function(row) && live_tree_is_pending(tree, row->name))
        pen_printf(&pen, style, " %s", spinner(app));
    pen_fill(&pen, style);
}

static void draw_state(struct pen *pen, const char *name, enum label_style style, uint64_t part,
                       uint64_t whole)
{
    if (!part)
        return;
    pen_write(pen, (struct style){.fill = block_fill("", style)}, " ");
    pen_printf(pen, PLAIN, " %s %s  ", share_of(part, whole).text, name);
}

void draw_wait_mix(struct app *app, struct pen *pen, uint32_t node)
{
    static const char *const NAMES[] = {"sleep", "I/O", "runnable"};
    struct wait_mix mix = live_tree_wait_mix(&app->inspection->tree, node);
    uint64_t whole = mix.running + wait_mix_waiting(&mix);

    draw_state(pen, "running", LABEL_NATIVE, mix.running, whole);
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        draw_state(pen, NAMES[i], (enum label_style)(LABEL_SLEEP + i), mix.waiting[i], whole);
}

int draw_paragraph(struct screen *screen, int y, struct style style, const char *text)
{
    size_t room = screen->width > 2 ? (size_t)screen->width - 2 : 1;

    while (*text && y < screen->height - 1) {
        struct pen pen = pen_at(screen, 1, y++);
        size_t length = text_line_length(text, room);

        length = length < room ? length : room;
        while ((text[length] & 0xc0) == 0x80)
            length++;
        pen_write_part(&pen, style, text, length);
        text += length + strspn(text + length, " ");
    }
    return y;
}

int draw_error(struct screen *screen, int y, const struct error *error)
{
    SCOPED_FREE char *hint = error->hint ? xasprintf("try: %s", error->hint) : xstrdup("");

    return draw_paragraph(screen, draw_paragraph(screen, y, STYLE(RED, BOLD), error->message),
                          PLAIN, hint);
}

bool draw_if_no_samples(struct app *app, struct area area)
{
    const char *reason = "There are no samples.";

    if (whole_weight(app))
        return false;
    if (app->inspection->is_frozen)
        reason = "There were no samples when the view was frozen. Space lets it run.";
    else if (app->inspection->state == INSPECTION_SAMPLING)
        reason = app->inspection->options.mode != MODE_CPU
                     ? "No samples yet."
                     : "No samples yet. A process that is waiting uses no CPU, and gives none; "
                       "--mode wall shows its waits.";
    draw_paragraph(&app->screen, area.top + 1, STYLE(0, DIM), reason);
    return true;
}
