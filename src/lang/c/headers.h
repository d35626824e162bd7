/* Finds the headers that C includes: in folders, or among the stand-ins that are built in. */
#pragma once

#include "lang/c/token.h"

struct c_header {
    const struct source *source;
    enum c_origin origin;
    size_t next_folder; /* where its #include_next starts */
};

struct c_folder {
    const char *path; /* NULL for the built-in headers */
    enum c_origin origin;
};

struct c_headers {
    struct c_unit *unit;
    VECTOR(struct c_folder) folders;
    struct map sources; /* by inode */
};

struct c_inclusion {
    const char *name;
    bool is_quoted;
    bool is_next;
    struct c_header from;
    struct c_place place;
};

void c_headers_deinit(struct c_headers *headers);

/* One file always has the same source. */
bool c_headers_find(struct c_headers *headers, const struct c_inclusion *inclusion,
                    struct c_header *header);
/* The same, but a header that is missing is an error, unless BTF and the ABI's constants do for it.
 */
bool c_headers_require(struct c_headers *headers, const struct c_inclusion *inclusion,
                       struct c_header *header);

/* What a compiler would supply: its macros, and its own headers, or NULL. */
extern const char c_predefined_macros[];
const char *c_builtin_header(const char *name);
/* A number that kernel headers define as a macro, so that BTF lacks it. */
bool c_find_abi_constant(const char *name, int64_t *value);
