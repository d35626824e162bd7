#include "cli/progress.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "cli/console.h"

#include <unistd.h>

static const uint64_t FIRST_DELAY_NS = 300 * NS_PER_MS;
static const uint64_t INTERVAL_NS = 100 * NS_PER_MS;

enum {
    BAR_CELLS = 24,
    LINE_WIDTH = 60,
};

static int line_width(void)
{
    unsigned columns = console_width(stderr);

    return columns && columns <= LINE_WIDTH ? (int)columns - 1 : LINE_WIDTH;
}

static void draw(void *context, uint64_t bytes, uint64_t total)
{
    struct progress_bar *bar = context;
    uint64_t now_ns = clock_now(CLOCK_MONOTONIC);
    SCOPED_BUFFER(line);

    if (now_ns < bar->due_ns)
        return;
    bar->due_ns = now_ns + INTERVAL_NS;
    bar->is_shown = true;
    buffer_printf(&line, "hotline: reading %.0f MB", (double)bytes / 1e6);
    if (bytes <= total) {
        double share = (double)bytes / (double)total;

        buffer_printf(&line, " %3.0f%% [", 100 * share);
        for (int cell = 0; cell < BAR_CELLS; cell++)
            buffer_append_byte(&line, cell < share * BAR_CELLS ? '#' : '.');
        buffer_append_byte(&line, ']');
    }
    fprintf(stderr, "\r%-*.*s", line_width(), line_width(), buffer_string(&line));
}

struct import_progress progress_bar_start(struct progress_bar *bar)
{
    *bar = (struct progress_bar){.due_ns = clock_now(CLOCK_MONOTONIC) + FIRST_DELAY_NS};
    return (struct import_progress){isatty(STDERR_FILENO) ? draw : NULL, bar};
}

void progress_bar_end(struct progress_bar *bar)
{
    if (bar->is_shown)
        fprintf(stderr, "\r%*s\r", line_width(), "");
    bar->is_shown = false;
}
