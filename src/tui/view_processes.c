/* The process table. */
#include "sys/process_list.h"
#include "tui/widgets.h"

#include <strings.h>

static const uint64_t FIRST_RESCAN_NS = 300 * NS_PER_MS;
static const uint64_t RESCAN_NS = 2 * NS_PER_SECOND;

enum order {
    BY_CPU,
    BY_NAME,
    BY_PID,
    ORDER_COUNT
};

struct processes {
    struct process_list scan;
    VECTOR(const struct process_info *) rows; /* NULL is the whole system */
    struct list list;
    enum order order;
    uint32_t selected_pid; /* once the user has chosen one, it is followed as rows move */
    uint64_t search_version;
    uint64_t rescan_ns;
};

static void deinit(void *state)
{
    struct processes *view = state;

    process_list_deinit(&view->scan);
    VECTOR_FREE(&view->rows);
}

static int compare_rows(const void *a, const void *b, void *context)
{
    const struct process_info *first = *(const struct process_info *const *)a;
    const struct process_info *second = *(const struct process_info *const *)b;
    enum order order = *(const enum order *)context;
    int by_name = order == BY_PID ? 0 : strcasecmp(first->name, second->name);

    if (order == BY_CPU && first->cpu_percent != second->cpu_percent)
        return COMPARE(second->cpu_percent, first->cpu_percent);
    return by_name ? by_name : COMPARE(first->pid, second->pid);
}

static bool is_listed(const struct search *search, const struct process_info *process)
{
    SCOPED_FREE char *pid = search->is_active ? xasprintf("%u", process->pid) : NULL;

    return !pid || search_matches(search, process->name) || search_matches(search, pid) ||
           search_matches(search, process->user) || search_matches(search, process->container) ||
           search_matches(search, process->command_line);
}

static void list_rows(struct processes *view, const struct search *search)
{
    size_t first = !search->is_active || search_matches(search, "Whole system");

    if (view->search_version != search->version)
        view->list.selected = view->selected_pid = 0;
    view->search_version = search->version;
    view->rows.count = 0;
    VECTOR_RESIZE(&view->rows, first);
    VECTOR_EACH (process, &view->scan.processes)
        if (is_listed(search, process))
            VECTOR_PUSH(&view->rows, process);
    if (view->rows.count > first)
        qsort_r(view->rows.items + first, view->rows.count - first,
                sizeof(const struct process_info *), compare_rows, &view->order);
    for (size_t row = first; row < view->rows.count; row++)
        if (view->rows.items[row]->pid == view->selected_pid)
            view->list.selected = row;
}

static void rescan(struct app *app, struct processes *view, uint64_t interval_ns)
{
    app_show_error(app, process_list_scan(&view->scan));
    list_rows(view, &app->process_search);
    view->rescan_ns = clock_now(CLOCK_MONOTONIC) + interval_ns;
    app->needs_drawing = true;
}

static void enter(struct app *app, void *state)
{
    rescan(app, state, FIRST_RESCAN_NS);
}

static uint64_t tick(struct app *app, void *state)
{
    struct processes *view = state;

    if (clock_now(CLOCK_MONOTONIC) >= view->rescan_ns)
        rescan(app, view, RESCAN_NS);
    return view->rescan_ns;
}

static void draw_cell(struct pen *pen, int width, struct style style, const char *text)
{
    struct pen cell = pen_take(pen, width);

    pen_write(&cell, style, text);
    pen_write(pen, PLAIN, " ");
}

static void draw_row(struct pen *pen, const struct process_info *process, int container_width)
{
    pen_printf(pen, PLAIN, "%7u ", process->pid);
    draw_cell(pen, 8, PLAIN, process->user);
    pen_printf(pen,
               process->cpu_percent < 0.05
                   ? STYLE(0, DIM)
                   : STYLE(heat_colour((uint64_t)process->cpu_percent, 100), 0),
               "%6.1f ", process->cpu_percent);
    draw_cell(pen, container_width, STYLE(TEAL, 0), *process->container ? process->container : "-");
    draw_cell(pen, THREAD_NAME_SIZE - 1, STYLE(0, BOLD), process->name);
    pen_write(pen, PLAIN, process->command_line);
}

static int widest_container(const struct processes *view)
{
    size_t widest = strlen("CONTAINER");

    VECTOR_EACH (process, &view->scan.processes)
        if (strlen(process->container) > widest)
            widest = strnlen(process->container, strlen("docker:0123456789ab"));
    return (int)widest;
}

static void draw(struct app *app, void *state, struct area area)
{
    struct processes *view = state;
    struct pen header = pen_at(&app->screen, 1, area.top);
    int container_width = widest_container(view);

    if (view->search_version != app->process_search.version)
        list_rows(view, &app->process_search);
    pen_write(&header, PLAIN, "    ");
    pen_write(&header, STYLE(0, view->order == BY_PID ? BOLD | UNDERLINED : BOLD), "PID");
    pen_write(&header, STYLE(0, BOLD), " USER       ");
    pen_write(&header, STYLE(0, view->order == BY_CPU ? BOLD | UNDERLINED : BOLD), "CPU%");
    pen_printf(&header, STYLE(0, BOLD), " %-*s ", container_width, "CONTAINER");
    pen_write(&header, STYLE(0, view->order == BY_NAME ? BOLD | UNDERLINED : BOLD), "NAME");
    pen_write(&header, STYLE(0, BOLD), "            COMMAND");
    list_fit(&view->list, view->rows.count, (struct area){area.top + 1, area.height - 1});
    if (view->rows.count == 0)
        draw_paragraph(&app->screen, area.top + 2, STYLE(0, DIM), "No process matches.");
    for (size_t row = view->list.first; row < list_end(&view->list); row++) {
        struct pen pen = list_pen(&view->list, &app->screen, row);

        if (view->rows.items[row]) {
            draw_row(&pen, view->rows.items[row], container_width);
        } else {
            pen_printf(&pen, PLAIN, "%23.1f %*s ", view->scan.cpu_percent, container_width, "");
            pen_write(&pen, STYLE(BLUE, BOLD), "Whole system");
        }
    }
}

static void open_row(struct app *app, const struct process_info *process)
{
    SCOPED_FREE char *subject =
        process ? xasprintf("%s (%u)", process->name, process->pid) : xstrdup("Whole system");

    app_sample(app,
               process ? (struct target){TARGET_PROCESS, process->pid, NULL}
                       : (struct target){.kind = TARGET_SYSTEM},
               subject);
}

static bool handle(struct app *app, void *state, const struct input *input)
{
    struct processes *view = state;
    enum list_action action = list_handle(&view->list, input);
    const struct process_info *process =
        view->list.selected < view->rows.count ? view->rows.items[view->list.selected] : NULL;

    if (action != LIST_IGNORED)
        view->selected_pid = process ? process->pid : 0;
    if (action == LIST_OPENED)
        open_row(app, process);
    if (input->key == 'r')
        rescan(app, view, RESCAN_NS);
    if (input->key == 's') {
        view->order = (view->order + 1) % ORDER_COUNT;
        list_rows(view, &app->process_search);
    }
    return action != LIST_IGNORED || input->key == 'r' || input->key == 's';
}

const struct view view_processes = {
    .title = "processes",
    .keys = "enter profile  / filter  s sort  r reload",
    .state_size = sizeof(struct processes),
    .deinit = deinit,
    .enter = enter,
    .tick = tick,
    .draw = draw,
    .handle = handle,
};
