/* The C at the top of a script: directives, the headers that they include, and type definitions. */
#pragma once

#include "lang/kernel_types.h"
#include "lang/source_archive.h"

struct c_definitions;

struct c_options {
    const char *const *include_folders; /* searched before the system's */
    size_t include_folder_count;
    const char *const *includes; /* read before the script's own text */
    size_t include_count;
    /* Supplies the types that the text uses without defining. May be NULL. */
    struct kernel_types *kernel;
    struct source_archive *archive; /* for headers; may be NULL */
    struct buffer *warnings;
};

/* With no text and no includes, this costs nothing. */
struct error *c_definitions_parse(struct arena *arena, const struct span *text, size_t count,
                                  const struct c_options *options,
                                  struct c_definitions **definitions) MUST_CHECK;
void c_definitions_free(struct c_definitions *definitions);

/* `name` is "struct X", "union X", "enum X", a typedef, or C's own, such as "unsigned long". NULL
 * if it is not defined here. */
const struct type *c_find_type(struct c_definitions *definitions, const char *name);
/* Returns the enum that has this enumerator, or NULL. */
const struct type *c_find_constant(struct c_definitions *definitions, const char *name,
                                   uint64_t *value);
/* An object-like macro's replacement, fully expanded, as text for the script's parser: a plain
 * number if it is a constant expression in C. NULL if there is no such macro. */
const char *c_expand_macro(struct c_definitions *definitions, const char *name);
