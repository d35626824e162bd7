/* ClickHouse's Native format, as HTTP carries it: blocks of whole columns. The types are UInt8,
 * UInt32, UInt64, Float64, DateTime, String, and arrays of those. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

enum {
    NATIVE_COLUMN_LIMIT = 12
};

/* A list of these ends with one that has no name. */
struct column_spec {
    const char *name;
    const char *type;
};

struct column_shape {
    size_t width; /* of a number, or 0 for a string */
    bool is_array;
};

/* One block under construction. The server takes a block whole or not at all. */
struct native_block {
    const struct column_spec *specs;
    size_t column_count;
    size_t row_count;
    struct block_column {
        struct column_shape shape;
        struct buffer ends; /* of an array's rows */
        struct buffer values;
        uint64_t value_count;
    } columns[NATIVE_COLUMN_LIMIT];
};

void native_block_init(struct native_block *block, const struct column_spec *specs);
void native_block_deinit(struct native_block *block);
#define SCOPED_NATIVE_BLOCK(name, specs)                   \
    CLEANUP(native_block_deinit) struct native_block name; \
    native_block_init(&(name), specs)

/* A row takes one value in each column, or any number in an array. */
void native_add_number(struct native_block *block, size_t column, uint64_t number);
void native_add_text(struct native_block *block, size_t column, const char *text);
void native_end_row(struct native_block *block);
void native_encode(const struct native_block *block, struct buffer *out);

union native_value {
    uint64_t number;
    double real;
    const char *text; /* a NUL in it is spelt \x00 */
};

/* The blocks of a reply, joined. All zeros is empty. */
struct native_rows {
    size_t count;
    struct rows_column {
        VECTOR(union native_value) values;
        VECTOR(size_t) ends; /* of an array's rows */
    } columns[NATIVE_COLUMN_LIMIT];
    struct arena texts;
};

void native_rows_deinit(struct native_rows *rows);
#define SCOPED_NATIVE_ROWS(name) CLEANUP(native_rows_deinit) struct native_rows name = {0}

/* False unless all of `data` is whole blocks with exactly these columns. */
bool native_decode(const void *data, size_t size, const struct column_spec *specs,
                   struct native_rows *rows);

static inline uint64_t native_number(const struct native_rows *rows, size_t row, size_t column)
{
    return rows->columns[column].values.items[row].number;
}

static inline double native_real(const struct native_rows *rows, size_t row, size_t column)
{
    return rows->columns[column].values.items[row].real;
}

static inline const char *native_text(const struct native_rows *rows, size_t row, size_t column)
{
    return rows->columns[column].values.items[row].text;
}

struct native_array {
    const union native_value *items;
    size_t count;
};

struct native_array native_array(const struct native_rows *rows, size_t row, size_t column);
