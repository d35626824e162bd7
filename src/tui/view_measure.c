/* One function's calls, counted and timed by probes that stay only while this view does. */
#include "service/measure_calls.h"
#include "sys/host.h"
#include "tui/widgets.h"

#include <stdio.h>

enum {
    CHART_HEIGHT = 4,
    /* A smaller view has a chart of one row. */
    ROOMY_HEIGHT = 20,
    RANGE_WIDTH = 20,
};

struct measure {
    uint32_t function;
    int profiled_pid; /* the one process that it was seen in, or 0 */
    int pid;          /* that one, or 0 for all */
    struct error *refusal;
};

static void deinit(void *state)
{
    error_free(((struct measure *)state)->refusal);
}

static struct error *start_meter(struct app *app, const struct measure *view)
{
    CLEANUP(call_measure_deinit) struct call_measure measure = {0};

    TRY(call_measure_make(&app->inspection->profile, view->function, view->pid, &measure));
    if (!host_may_load_bpf())
        return error_hint(error_new("measuring calls needs root, or CAP_BPF and CAP_PERFMON"),
                          "run hotline with sudo");
    return call_meter_start(measure.script, measure.pid, &app->meter);
}

static void restart(struct app *app, struct measure *view)
{
    call_meter_free(TAKE(app->meter));
    error_free(view->refusal);
    view->refusal = start_meter(app, view);
}

static void enter(struct app *app, void *state)
{
    struct measure *view = state;
    enum inspection_state now = app->inspection->state;
    /* Its pid may be another's by now. */
    bool may_be_gone = now == INSPECTION_OF_FILE || now == INSPECTION_TARGET_EXITED;

    view->function = app->function;
    view->profiled_pid = call_measure_find_pid(&app->inspection->tally, view->function);
    view->pid = may_be_gone ? 0 : view->profiled_pid;
    restart(app, view);
}

static struct figure short_time(const struct screen *screen, uint64_t ns)
{
    const char *const units[] = {"ns", glyph(screen, "µs", "us"), "ms", "s"};
    struct figure figure;
    double amount = (double)ns;
    size_t unit = 0;

    for (; amount >= 1000 && unit + 1 < COUNT_OF(units); unit++)
        amount /= 1000;
    snprintf(figure.text, sizeof(figure.text), amount < 100 ? "%.3g %s" : "%.0f %s", amount,
             units[unit]);
    return figure;
}

static void draw_title(struct app *app, const struct measure *view, int y)
{
    struct pen pen = pen_at(&app->screen, 1, y);

    if (view->pid)
        pen_printf(&pen, PLAIN, "In process %d, calls of ", view->pid);
    else
        pen_write(&pen, PLAIN, "In every process, calls of ");
    draw_function(app, &pen, view->function, 0);
}

static int draw_state(struct screen *screen, const struct call_meter *meter, int y)
{
    const char *state = "The probes slow each call by up to a few microseconds, until you leave.";

    if (meter->error)
        return draw_error(screen, y, meter->error);
    if (meter->has_ended)
        state = "The process has ended, and the probes are removed.";
    else if (!meter->is_attached)
        state = "Attaching the probes...";
    y = draw_paragraph(screen, y, STYLE(0, meter->has_ended ? BOLD : DIM), state);
    if (meter->lost_events) {
        struct pen pen = pen_at(screen, 1, y++);

        pen_printf(&pen, STYLE(RED, BOLD), "%s event%s lost", figure_count(meter->lost_events).text,
                   plural(meter->lost_events));
    }
    return meter->complaint ? draw_paragraph(screen, y, STYLE(AMBER, 0), meter->complaint) : y;
}

static void draw_figures(struct screen *screen, const struct call_meter *meter, int y)
{
    struct pen pen = pen_at(screen, 1, y);

    if (meter->rates.count && !meter->has_ended) {
        pen_write(&pen, STYLE(0, BOLD), figure_count(VECTOR_LAST(&meter->rates)).text);
        pen_write(&pen, PLAIN, " calls/s   ");
    }
    pen_write(&pen, STYLE(0, BOLD), figure_count(meter->timed).text);
    pen_write(&pen, PLAIN, " timed");
    if (!meter->timed)
        return;
    pen_write(&pen, PLAIN, "   median < ");
    pen_write(&pen, STYLE(0, BOLD), short_time(screen, call_meter_bound_ns(meter, 0.5)).text);
    pen_write(&pen, PLAIN, "   99% < ");
    pen_write(&pen, STYLE(0, BOLD), short_time(screen, call_meter_bound_ns(meter, 0.99)).text);
}

/* The part of a column that lies in one row, which counts from the bottom. */
static const char *column_part(const struct screen *screen, double rows, int row)
{
    static const char *const BLOCKS[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const MARKS[] = {" ", ".", ".", ".", ":", ":", ":", "#", "#"};
    int eighths = (int)((rows - row) * 8 + 0.5);

    if (rows <= 0 && row == 0)
        return glyph(screen, "·", "_");
    if (eighths < 1)
        eighths = row == 0;
    eighths = eighths < 8 ? eighths : 8;
    return glyph(screen, BLOCKS[eighths], MARKS[eighths]);
}

/* A column for each of the latest seconds, below a heading. */
static void draw_rates(struct screen *screen, const struct call_meter *meter, struct area area)
{
    size_t room = screen->width > 2 ? (size_t)screen->width - 2 : 0;
    size_t first = meter->rates.count > room ? meter->rates.count - room : 0;
    struct pen pen = pen_at(screen, 1, area.top);
    uint64_t peak = 0;

    for (size_t i = first; i < meter->rates.count; i++)
        peak = meter->rates.items[i] > peak ? meter->rates.items[i] : peak;
    pen_write(&pen, STYLE(0, BOLD), "calls in each second");
    pen_printf(&pen, STYLE(0, DIM), "  at most %s", figure_count(peak).text);
    for (int row = 0; row < area.height; row++) {
        pen = pen_at(screen, 1, area.top + area.height - row);
        for (size_t i = first; i < meter->rates.count; i++) {
            double rows = (double)meter->rates.items[i] / (double)(peak ? peak : 1) * area.height;

            pen_write(&pen, STYLE(BLUE, 0), column_part(screen, rows, row));
        }
    }
}

static struct latency_bucket join_buckets(const struct call_meter *meter, size_t first,
                                          size_t count)
{
    struct latency_bucket joined = {meter->buckets.items[first].from_ns, 0, 0};

    for (size_t i = first; i < first + count && i < meter->buckets.count; i++) {
        joined.to_ns = meter->buckets.items[i].to_ns;
        joined.calls += meter->buckets.items[i].calls;
    }
    return joined;
}

/* Neighbours share a row where not all would fit, so that the slowest calls always show. */
static void draw_buckets(struct screen *screen, const struct call_meter *meter, struct area area)
{
    size_t step = (meter->buckets.count + (size_t)area.height - 1) / (size_t)area.height;
    uint64_t peak = 0;

    for (size_t i = 0; i < meter->buckets.count; i += step) {
        uint64_t calls = join_buckets(meter, i, step).calls;

        peak = calls > peak ? calls : peak;
    }
    for (size_t i = 0; i < meter->buckets.count; i += step) {
        struct latency_bucket bucket = join_buckets(meter, i, step);
        struct pen pen = pen_at(screen, 1, area.top++);
        struct pen range = pen_take(&pen, RANGE_WIDTH);
        struct style style = STYLE(0, bucket.calls ? 0 : DIM);

        pen_printf(&range, style, "[%s, %s)", short_time(screen, bucket.from_ns).text,
                   short_time(screen, bucket.to_ns).text);
        pen_printf(&pen, style, "%9s %6s ", short_count(bucket.calls).text,
                   share_of(bucket.calls, meter->timed).text);
        if (pen.end - pen.x > 1)
            draw_bar(&pen, pen.end - pen.x - 1, bucket.calls, peak);
    }
}

static void draw_readings(struct screen *screen, const struct call_meter *meter, struct area area)
{
    int chart_height = area.height >= ROOMY_HEIGHT ? CHART_HEIGHT : 1;
    int end = area.top + area.height, y = area.top + 2;

    if (area.height > 0)
        draw_figures(screen, meter, area.top);
    /* Each has a heading, and the histogram matters more. */
    if (meter->rates.count && y + chart_height + 6 <= end) {
        draw_rates(screen, meter, (struct area){y, chart_height});
        y += chart_height + 2;
    }
    if (y + 1 >= end)
        return;

    struct pen pen = pen_at(screen, 1, y++);

    pen_printf(&pen, STYLE(0, BOLD), "%-*s%9s", RANGE_WIDTH, "latency", "calls");
    if (meter->timed)
        draw_buckets(screen, meter, (struct area){y, end - y});
    else
        draw_paragraph(screen, y, STYLE(0, DIM),
                       "No call has both begun and returned since the probes were attached.");
}

static void draw(struct app *app, void *state, struct area area)
{
    const struct measure *view = state;
    const struct call_meter *meter = app->meter;

    draw_title(app, view, area.top);
    if (view->refusal) {
        draw_error(&app->screen, area.top + 2, view->refusal);
        return;
    }

    int y = draw_state(&app->screen, meter, area.top + 1) + 1;

    if (meter->rates.count || (meter->has_ended && !meter->error))
        draw_readings(&app->screen, meter, (struct area){y, area.top + area.height - y});
}

static uint32_t selected_function(struct app *app, void *state)
{
    (void)app;
    return ((const struct measure *)state)->function;
}

static bool handle(struct app *app, void *state, const struct input *input)
{
    struct measure *view = state;

    if (input->key == 'a' && !view->profiled_pid) {
        app_say(app, "this function was not seen in just one process");
    } else if (input->key == 'a' || input->key == 'r') {
        if (input->key == 'a')
            view->pid = view->pid ? 0 : view->profiled_pid;
        restart(app, view);
    } else {
        return false;
    }
    return true;
}

const struct view view_measure = {
    .title = "measure",
    .keys = "esc back  r restart  a all processes or one  c callers  s source",
    .state_size = sizeof(struct measure),
    .deinit = deinit,
    .enter = enter,
    .selected_function = selected_function,
    .draw = draw,
    .handle = handle,
};
