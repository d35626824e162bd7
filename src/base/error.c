#include "base/error.h"

#include "base/buffer.h"

#include <string.h>

/* The text of the enclosing function's variable arguments. */
#define FORMATTED(format)                         \
    ({                                            \
        struct buffer text = {0};                 \
        va_list arguments;                        \
        va_start(arguments, format);              \
        buffer_vprintf(&text, format, arguments); \
        va_end(arguments);                        \
        buffer_take_string(&text);                \
    })

static struct error *error_of(char *message)
{
    struct error *error = xcalloc(1, sizeof(*error));

    error->message = message;
    return error;
}

struct error *error_new(const char *format, ...)
{
    return error_of(FORMATTED(format));
}

struct error *error_usage(const char *format, ...)
{
    struct error *error = error_of(FORMATTED(format));

    error->is_usage = true;
    return error;
}

struct error *error_system(int number, const char *format, ...)
{
    SCOPED_FREE char *action = FORMATTED(format);
    struct error *error = error_of(xasprintf("%s: %s", action, strerror(number)));

    error->number = number;
    return error;
}

struct error *error_context(struct error *error, const char *format, ...)
{
    SCOPED_FREE char *context = FORMATTED(format);
    SCOPED_FREE char *cause = error->message;

    error->message = xasprintf("%s: %s", context, cause);
    return error;
}

struct error *error_hint(struct error *error, const char *format, ...)
{
    char *hint = FORMATTED(format);

    free(error->hint);
    error->hint = hint;
    return error;
}

struct error *error_numbered(int number, struct error *error)
{
    error->number = number;
    return error;
}

void error_free(struct error *error)
{
    if (!error)
        return;
    free(error->message);
    free(error->hint);
    free(error);
}
