#include "cli/trace_console.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/console.h"
#include "profile/staged_file.h"
#include "sys/service_manager.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READER_PATIENCE_MS = 1000
};

/* sudo and timeout can deliver one interrupt twice. */
static const uint64_t ECHO_NS = 200 * NS_PER_MS;

static bool wants_colour(void)
{
    const char *choice = getenv("BPFTRACE_COLOR");

    if (choice && (strcmp(choice, "always") == 0 || strcmp(choice, "never") == 0))
        return choice[0] == 'a';
    return console_wants_colour(stderr) && isatty(STDOUT_FILENO);
}

static void append_coloured(struct buffer *out, const char *line, size_t size)
{
    const char *colour = memmem(line, size, "ERROR: ", strlen("ERROR: "))       ? "\033[31m"
                         : memmem(line, size, "WARNING: ", strlen("WARNING: ")) ? "\033[33m"
                                                                                : "";

    buffer_append_string(out, colour);
    buffer_append(out, line, size);
    buffer_append_string(out, *colour ? "\033[0m" : "");
}

void trace_print_messages(const void *text, size_t size)
{
    SCOPED_BUFFER(coloured);

    fflush(stdout);
    if (!size || !wants_colour()) {
        fd_write_all(STDERR_FILENO, text, size);
        return;
    }
    for (const char *line = text, *end = line + size; line < end;) {
        const char *newline = memchr(line, '\n', (size_t)(end - line));

        append_coloured(&coloured, line, (size_t)((newline ? newline : end) - line));
        buffer_append_string(&coloured, newline ? "\n" : "");
        line = newline ? newline + 1 : end;
    }
    fd_write_all(STDERR_FILENO, coloured.data, coloured.size);
}

/* Keeps line breaks, and the tabs of a script's own text. */
static void append_lines(struct buffer *out, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "\n\t");
        SCOPED_FREE char *part = xasprintf("%.*s", (int)length, text);

        text_append_printable(out, part);
        text += length;
        if (*text)
            buffer_append_byte(out, (uint8_t)*text++);
    }
    if (!out->size || out->data[out->size - 1] != '\n')
        buffer_append_byte(out, '\n');
}

void trace_print_error(const struct error *error)
{
    const char *label = strstr(error->message, "ERROR: ");
    SCOPED_BUFFER(text);

    if (!label || label > strchrnul(error->message, '\n'))
        buffer_append_string(&text, "ERROR: ");
    append_lines(&text, error->message);
    if (error->hint) {
        buffer_append_string(&text, "HINT: ");
        append_lines(&text, error->hint);
    }
    trace_print_messages(text.data, text.size);
}

/* A pipe is opened anew, to be written without blocking and with no effect on its other writers. */
static int open_standard_output(void)
{
    struct stat status;
    int fd = -1;

    if (fstat(STDOUT_FILENO, &status) == 0 && S_ISFIFO(status.st_mode))
        fd = open("/proc/self/fd/1", O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0 ? fd : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
}

void trace_console_close(struct trace_console *console)
{
    fd_close(&console->output_fd);
    fd_close(&console->signal_fd);
    fd_close(&console->reminder_fd);
}

static struct error *catch_signals(struct trace_console *console, sigset_t signals)
{
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    console->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    console->reminder_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (console->signal_fd < 0 || console->reminder_fd < 0)
        return error_system(errno, "cannot watch for signals");
    return NULL;
}

/* Returns whether there was any. */
static bool read_signal_fd(struct trace_console *console)
{
    struct signalfd_siginfo info;
    bool has_read = false;

    for (; read(console->signal_fd, &info, sizeof(info)) == sizeof(info); has_read = true) {
        uint64_t now = clock_now(CLOCK_MONOTONIC);

        if (info.ssi_signo != SIGINT && info.ssi_signo != SIGTERM) {
            sigaddset(&console->pending, (int)info.ssi_signo);
        } else if (!console->interrupts || now > console->interrupted_at + ECHO_NS) {
            console->interrupts++;
            console->interrupted_at = now;
        }
    }
    return has_read;
}

static int take_signal(void *context)
{
    struct trace_console *console = context;

    eventfd_read(console->reminder_fd, &(eventfd_t){0});
    read_signal_fd(console);
    for (int number = 1; number < NSIG; number++) {
        if (sigismember(&console->pending, number) == 1) {
            sigdelset(&console->pending, number);
            return number;
        }
    }
    return 0;
}

static unsigned count_interrupts(void *context)
{
    struct trace_console *console = context;

    if (read_signal_fd(console))
        eventfd_write(console->reminder_fd, 1);
    return console->interrupts;
}

static struct error *wait_for_reader(struct trace_console *console)
{
    struct pollfd fds[] = {{console->output_fd, POLLOUT, 0}, {console->signal_fd, POLLIN, 0}};
    bool is_impatient = count_interrupts(console) > 1;

    if (poll(fds, COUNT_OF(fds), is_impatient ? READER_PATIENCE_MS : -1) == 0)
        return error_new("interrupted twice while nothing was reading %s", console->output_name);
    return NULL;
}

static struct error *write_output(struct trace_console *console, const char *data, size_t size)
{
    while (size) {
        ssize_t written = write(console->output_fd, data, size);

        if (written >= 0) {
            data += written;
            size -= (size_t)written;
        } else if (errno == EAGAIN) {
            TRY(wait_for_reader(console));
        } else if (errno != EINTR) {
            return error_system(errno, "cannot write %s", console->output_name);
        }
    }
    return NULL;
}

static struct error *write_stream(void *context, enum trace_stream stream, const void *data,
                                  size_t size)
{
    if (stream == TRACE_OUTPUT)
        return write_output(context, data, size);
    if (stream == TRACE_ANSWER)
        fwrite(data, 1, size, stdout);
    else
        trace_print_messages(data, size);
    /* While a script runs, this is a remote command's output. */
    if (((struct trace_console *)context)->output_fd >= 0)
        fflush(stdout);
    return NULL;
}

static struct error *prepare(void *context, const sigset_t *signals, struct trace_hosting *hosting)
{
    struct trace_console *console = context;
    const char *path = console->settings->output;

    fflush(stdout);
    console->output_name = path ? path : "standard output";
    console->output_fd = path
                             ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0666)
                             : open_standard_output();
    if (console->output_fd < 0)
        return error_system(errno, "Failed to open output file: \"%s\"", console->output_name);
    TRY(catch_signals(console, *signals));

    bool is_terminal = isatty(console->output_fd);

    *hosting = (struct trace_hosting){
        .fds = {console->signal_fd, console->reminder_fd},
        .escapes_controls = is_terminal,
        .uses_colour = is_terminal && console_wants_colour(stdout),
    };
    return NULL;
}

static struct error *note(void *context, enum trace_moment moment)
{
    /* What runs bpftrace in tests sets this variable, and waits for its name. */
    static const char ready_line[] = "__BPFTRACE_NOTIFY_PROBES_ATTACHED\n";
    const struct trace_console *console = context;

    if (moment == TRACE_ATTACHED && getenv("__BPFTRACE_NOTIFY_PROBES_ATTACHED"))
        fd_write_all(STDOUT_FILENO, ready_line, strlen(ready_line));

    struct error *error =
        service_manager_notify(moment == TRACE_ATTACHED ? "READY=1\nSTATUS=Processing events..."
                                                        : "STOPPING=1\nSTATUS=Shutting down...");

    if (error && !console->settings->order.hides_warnings) {
        SCOPED_FREE char *warning = xasprintf("WARNING: %s\n", error->message);

        trace_print_messages(warning, strlen(warning));
    }
    error_free(error);
    return NULL;
}

struct error *trace_write_file(const char *path, const struct buffer *content, mode_t mode)
{
    CLEANUP(staged_file_close) struct staged_file file;

    TRY(staged_file_open(&file, path, mode));
    if (!fd_write_all(file.fd, content->data, content->size))
        return staged_file_error(&file, errno);
    return staged_file_publish(&file);
}

static struct error *write_file(void *context, const char *path, const struct buffer *content)
{
    (void)context;
    return trace_write_file(path, content, 0666);
}

struct trace_host trace_console_init(struct trace_console *console,
                                     const struct trace_settings *settings)
{
    *console = (struct trace_console){
        .settings = settings, .output_fd = -1, .signal_fd = -1, .reminder_fd = -1};
    return (struct trace_host){
        .sink = {.write = write_stream, .count_interrupts = count_interrupts, .context = console},
        .prepare = prepare,
        .note = note,
        .take_signal = take_signal,
        .write_file = write_file,
    };
}
