/* From text to a tree. Everything lives in the arena. */
#pragma once

#include "lang/ast.h"
#include "lang/source_archive.h"

enum {
    SCRIPT_SIZE_LIMIT = 4 << 20, /* bytes, with the scripts that it imports */
};

struct parse_options {
    const char *const *parameters; /* $1 and on, for probe names */
    size_t parameter_count;
    char *const *environment; /* as `environ`; its BPFTRACE_* override the script. May be NULL. */
    struct source_archive *archive; /* for imports; may be NULL */
    struct buffer *warnings;
};

/* Reads what the script imports, from beside it. */
struct error *parse_script(struct arena *arena, const struct source *source,
                           const struct parse_options *options, struct script *script) MUST_CHECK;
/* The whole of `source` as one expression. */
struct error *parse_expression(struct arena *arena, const struct source *source,
                               struct node **expression) MUST_CHECK;
/* The whole of `text` as an integer literal, with or without a sign. */
bool parse_integer(const char *text, uint64_t *number, bool *is_negative);
