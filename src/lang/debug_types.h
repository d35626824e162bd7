/* A program's own types, functions and source lines, from its DWARF.
 *
 * An array of `char`, with either sign, becomes a string with `is_raw`. A C++ reference is a
 * pointer, a class is a struct, and it has its base classes' members as its own. Types and names
 * are valid until `debug_types_close`. */
#pragma once

#include "lang/kernel_types.h"
#include "obj/dwarf.h"

struct debug_types;

/* `file` is the binary or its separate debug file, `shared_file` is the one that dwz made or NULL,
 * and `finder` finds split DWARF: symbol/debug_files.h supplies all three. Retains both files. NULL
 * when `file` has no DWARF, in which the functions below find nothing. */
struct debug_types *debug_types_open(struct arena *arena, struct elf_file *file,
                                     struct elf_file *shared_file, struct dwarf_finder finder);
void debug_types_close(struct debug_types *types);

/* `name` is "struct X", "union X", "enum X" or a typedef. X may be qualified by its namespaces. */
const struct type *debug_types_find(struct debug_types *types, const char *name);

enum word_class {
    WORD_NONE,    /* padding, or beyond the value */
    WORD_INTEGER, /* takes a general register */
    WORD_FLOAT,   /* takes a vector register */
};

/* What a calling convention asks about a value. */
struct passing {
    /* It never goes in registers: it is over 16 bytes, misaligned, or holds a `long double`. As a
     * result, it is written through a hidden first argument, unless `is_long_double`. */
    bool is_in_memory;
    bool is_long_double;
    enum word_class words[2]; /* otherwise, of each of its 8-byte halves */
    /* On Arm, up to four floats or vectors of one size each take a vector register. 0 otherwise. */
    unsigned uniform_floats;
};

/* A C++ object that cannot be copied bit by bit is passed by its address, so as a parameter its
 * type here is a pointer, and as a result it `is_in_memory`. */
struct debug_function {
    struct signature signature;    /* with `this`; declarations read like "struct Foo* foo" */
    const struct passing *passing; /* one for each parameter */
    struct passing result_passing;
};

/* The function whose code holds `address`, as linked. This is the quicker of the two. */
bool debug_types_function_at(struct debug_types *types, uint64_t address,
                             struct debug_function *function);
/* By its name in the source or its symbol. */
bool debug_types_find_function(struct debug_types *types, const char *name,
                               struct debug_function *function);

/* The addresses, as linked and in order, where a line's code starts: one for each copy that
 * inlining or templates made. `file` is the end of a path, and `column` may be 0 for any. Fails if
 * the line has no code, or if `file` fits several files that have. */
struct error *debug_types_find_line(struct debug_types *types, const char *file, uint32_t line,
                                    uint32_t column, const uint64_t **addresses,
                                    size_t *count) MUST_CHECK;
