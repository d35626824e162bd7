/* Errors as values. A function that can fail returns `struct error *`, NULL on success, and the
 * caller owns it. The message names the cause; the hint names the fix. */
#pragma once

#include "base/memory.h"

#include <stdbool.h>

#define MUST_CHECK __attribute__((warn_unused_result))

struct error {
    char *message;
    char *hint;    /* NULL when there is nothing to suggest */
    int number;    /* the errno behind it, or 0 */
    bool is_usage; /* the request was malformed, rather than the work failed */
};

#define RETURNS_ERROR MUST_CHECK __attribute__((returns_nonnull))

struct error *error_new(const char *format, ...) PRINTF_LIKE(1, 2) RETURNS_ERROR;
struct error *error_usage(const char *format, ...) PRINTF_LIKE(1, 2) RETURNS_ERROR;
/* Appends ": " and the text of `number`. */
struct error *error_system(int number, const char *format, ...) PRINTF_LIKE(2, 3) RETURNS_ERROR;

/* These two change `error` and return it. The context goes before the message. */
struct error *error_context(struct error *error, const char *format, ...)
    PRINTF_LIKE(2, 3) RETURNS_ERROR;
struct error *error_hint(struct error *error, const char *format, ...)
    PRINTF_LIKE(2, 3) RETURNS_ERROR;
/* Gives `error` the number that says what kind it is, and returns it. */
struct error *error_numbered(int number, struct error *error) RETURNS_ERROR;

void error_free(struct error *error);

/* Frees the error, for callers that only need to know whether there was one. */
static inline bool failed(struct error *error)
{
    bool was_error = error != NULL;

    error_free(error);
    return was_error;
}

#define TRY(call)                           \
    do {                                    \
        struct error *tried_error = (call); \
        if (tried_error)                    \
            return tried_error;             \
    } while (0)
