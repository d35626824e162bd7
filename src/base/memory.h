/* Allocation that cannot fail, and scope-bound cleanup.
 *
 * Sizes that come from input are checked against a limit before they get here, so running out of
 * memory is not an error that a caller could handle: it aborts. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CLEANUP(function) __attribute__((cleanup(function)))
#define PRINTF_LIKE(format_index, first) __attribute__((format(printf, format_index, first)))

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));

static inline void free_at_scope_end(void *variable)
{
    free(*(void **)variable);
}

/* `SCOPED_FREE char *path = xasprintf(...);` */
#define SCOPED_FREE CLEANUP(free_at_scope_end)

/* Moves a pointer out of a scoped variable, so that the cleanup leaves it alone. */
#define TAKE(variable)                           \
    ({                                           \
        __typeof__(variable) taken = (variable); \
        (variable) = NULL;                       \
        taken;                                   \
    })

/* The result of a comparison function, without overflow. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
