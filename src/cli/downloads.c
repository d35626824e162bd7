#include "cli/downloads.h"

#include "base/text.h"
#include "cli/console.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

static int line_width(void)
{
    return (int)console_width(stderr) - 1;
}

static void wipe_progress(struct downloads *downloads)
{
    if (downloads->has_progress_line)
        fprintf(stderr, "\r%*s\r", line_width(), "");
    downloads->has_progress_line = false;
}

static void show_notice(void *context, const char *text, bool is_problem)
{
    struct downloads *downloads = context;

    wipe_progress(downloads);
    if (!downloads->holds_back)
        console_notice("%s", text);
    else if (is_problem)
        buffer_append(&downloads->held, text, strlen(text) + 1);
}

/* Ctrl-C is used up by this. The others are left for the command, which they should end too. */
static bool is_interrupted(void)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    if (sigtimedwait(&signals, NULL, &(struct timespec){0}) == SIGINT)
        return true;
    sigpending(&signals);
    return sigismember(&signals, SIGTERM) || sigismember(&signals, SIGHUP) ||
           sigismember(&signals, SIGQUIT);
}

static bool show_progress(void *context, const char *status)
{
    struct downloads *downloads = context;
    SCOPED_BUFFER(line);

    if (!status) {
        wipe_progress(downloads);
        return true;
    }
    if (isatty(STDERR_FILENO) && line_width() > 0) {
        buffer_append_string(&line, "hotline: ");
        text_append_printable(&line, status);
        buffer_append_string(&line, " (Ctrl-C stops)");
        /* At the end of the line, the echo of Ctrl-C would wrap. */
        fprintf(stderr, "\r%-*.*s\r", line_width(), line_width(), buffer_string(&line));
        downloads->has_progress_line = true;
    }
    return !is_interrupted();
}

void downloads_init(struct downloads *downloads, enum download_display display)
{
    *downloads = (struct downloads){0};
    downloads->client = debuginfod_open((struct debuginfod_listener){
        show_notice, display == DOWNLOADS_SHOWN ? show_progress : NULL, downloads});
}

void downloads_deinit(struct downloads *downloads)
{
    const struct buffer *held = &downloads->held;

    debuginfod_close(TAKE(downloads->client));
    for (size_t at = 0; at < held->size; at += strlen((char *)held->data + at) + 1)
        console_notice("%s", (char *)held->data + at);
    buffer_deinit(&downloads->held);
}
