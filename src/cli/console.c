#include "cli/console.h"

#include "base/text.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static void print_line(const char *prefix, const char *text)
{
    SCOPED_BUFFER(line);

    /* One write, so that the output of a profiled command cannot land inside the line. */
    buffer_append_string(&line, prefix);
    text_append_printable(&line, text);
    buffer_append_byte(&line, '\n');
    fputs(buffer_string(&line), stderr);
}

void console_notice(const char *format, ...)
{
    SCOPED_BUFFER(text);
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    print_line("hotline: ", buffer_string(&text));
}

/* An error may quote a store's URL that was given in the wrong place. */
static void append_without_credentials(struct buffer *line, const char *text)
{
    const char *scheme_end;

    while ((scheme_end = strstr(text, "://"))) {
        const char *authority = scheme_end + strlen("://");
        const char *at = memrchr(authority, '@', strcspn(authority, " "));

        buffer_append(line, text, (size_t)(authority - text));
        text = authority;
        /* A password may hold a slash, but a user's name does not. */
        if (at && authority[strcspn(authority, ":/@")] != '/') {
            buffer_append_string(line, "...");
            text = at;
        }
    }
    buffer_append_string(line, text);
}

void console_error(const struct error *error)
{
    SCOPED_BUFFER(message);

    append_without_credentials(&message, error->message);
    print_line("hotline: ", buffer_string(&message));
    if (error->hint)
        print_line("  try: ", error->hint);
}

bool console_wants_colour(FILE *stream)
{
    const char *no_colour = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");

    if ((no_colour && *no_colour) || (terminal && strcmp(terminal, "dumb") == 0))
        return false;
    return isatty(fileno(stream));
}

unsigned console_width(FILE *stream)
{
    struct winsize size;

    if (ioctl(fileno(stream), TIOCGWINSZ, &size) != 0)
        return 0;
    return size.ws_col ? size.ws_col : 80;
}
