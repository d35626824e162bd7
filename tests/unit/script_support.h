/* For tests that parse script text. Each test gets an arena as its state. */
#pragma once

#include "lang/parse.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static inline int arena_setup(void **state)
{
    *state = xcalloc(1, sizeof(struct arena));
    return 0;
}

static inline int arena_teardown(void **state)
{
    arena_deinit(*state);
    free(*state);
    return 0;
}

#define ARENA_TEST(test) cmocka_unit_test_setup_teardown(test, arena_setup, arena_teardown)

static inline const struct source *source_of(struct arena *arena, const char *text)
{
    return source_new(arena, "stdin", text, strlen(text));
}

static inline void assert_succeeds(struct error *error)
{
    if (error)
        fail_msg("%s", error->message);
}

/* Frees the error. `words` may be in its message or its hint. */
static inline void assert_fails_with(struct error *error, const char *words)
{
    if (!error)
        fail_msg("no error, where one was to say: %s", words);
    else if (!strstr(error->message, words) && !(error->hint && strstr(error->hint, words)))
        fail_msg("%s\nlacks: %s", error->message, words);
    error_free(error);
}

static inline struct error *try_parse(struct arena *arena, const char *text, struct script *script)
{
    return parse_script(arena, source_of(arena, text), &(struct parse_options){0}, script);
}

static inline struct script parsed(struct arena *arena, const char *text)
{
    struct script script = {0};

    assert_succeeds(try_parse(arena, text, &script));
    return script;
}

/* A tree on one line, with each node's children in parentheses: "binary +(integer 1, name a)". */
static inline const char *outline(struct arena *arena, const struct node *node)
{
    SCOPED_BUFFER(text);
    struct node alone = *node;

    alone.count = 0;
    node_dump(&alone, &text);
    text.size--;
    for (size_t i = 0; i < node->count; i++)
        buffer_printf(&text, "%s%s", i ? ", " : "(", outline(arena, node->children[i]));
    return arena_printf(arena, "%s%s", buffer_string(&text), node->count ? ")" : "");
}
