#include "fleet/clickhouse/native.h"

#include "base/reader.h"
#include "base/text.h"

#include <endian.h>

static struct column_shape shape_of(const char *type)
{
    struct column_shape shape = {.is_array = text_starts_with(type, "Array(")};

    if (strstr(type, "UInt8"))
        shape.width = sizeof(uint8_t);
    else if (strstr(type, "UInt64") || strstr(type, "Float64"))
        shape.width = sizeof(uint64_t);
    else if (!strstr(type, "String"))
        shape.width = sizeof(uint32_t);
    return shape;
}

static size_t count_columns(const struct column_spec *specs)
{
    size_t count = 0;

    while (specs[count].name)
        count++;
    return count;
}

void native_block_init(struct native_block *block, const struct column_spec *specs)
{
    *block = (struct native_block){.specs = specs, .column_count = count_columns(specs)};
    for (size_t i = 0; i < block->column_count; i++)
        block->columns[i].shape = shape_of(specs[i].type);
}

void native_block_deinit(struct native_block *block)
{
    for (size_t i = 0; i < block->column_count; i++) {
        buffer_deinit(&block->columns[i].ends);
        buffer_deinit(&block->columns[i].values);
    }
}

static void append_number(struct buffer *out, uint64_t number, size_t width)
{
    uint64_t stored = htole64(number);

    buffer_append(out, &stored, width);
}

static void append_text(struct buffer *out, const char *text)
{
    buffer_append_uleb(out, strlen(text));
    buffer_append_string(out, text);
}

void native_add_number(struct native_block *block, size_t column, uint64_t number)
{
    append_number(&block->columns[column].values, number, block->columns[column].shape.width);
    block->columns[column].value_count++;
}

void native_add_text(struct native_block *block, size_t column, const char *text)
{
    append_text(&block->columns[column].values, text);
    block->columns[column].value_count++;
}

void native_end_row(struct native_block *block)
{
    for (size_t i = 0; i < block->column_count; i++)
        if (block->columns[i].shape.is_array)
            append_number(&block->columns[i].ends, block->columns[i].value_count, sizeof(uint64_t));
    block->row_count++;
}

void native_encode(const struct native_block *block, struct buffer *out)
{
    buffer_append_uleb(out, block->column_count);
    buffer_append_uleb(out, block->row_count);
    for (size_t i = 0; i < block->column_count; i++) {
        const struct block_column *column = &block->columns[i];

        append_text(out, block->specs[i].name);
        append_text(out, block->specs[i].type);
        buffer_append(out, column->ends.data, column->ends.size);
        buffer_append(out, column->values.data, column->values.size);
    }
}

void native_rows_deinit(struct native_rows *rows)
{
    for (size_t i = 0; i < NATIVE_COLUMN_LIMIT; i++) {
        VECTOR_FREE(&rows->columns[i].values);
        VECTOR_FREE(&rows->columns[i].ends);
    }
    arena_deinit(&rows->texts);
    rows->count = 0;
}

static void expect_text(struct reader *reader, const char *expected)
{
    uint64_t size = reader_uleb(reader);
    const uint8_t *text = reader_bytes(reader, size);

    if (!text || size != strlen(expected) || memcmp(text, expected, size) != 0)
        reader_fail(reader);
}

static const char *read_text(struct reader *reader, struct arena *texts)
{
    uint64_t size = reader_uleb(reader);
    const char *text = (const char *)reader_bytes(reader, size);
    SCOPED_BUFFER(spelt);

    if (!text || !size)
        return "";
    if (!memchr(text, 0, size))
        return arena_strndup(texts, text, size);
    for (size_t i = 0; i < size; i++)
        if (text[i])
            buffer_append_byte(&spelt, (uint8_t)text[i]);
        else
            buffer_append_string(&spelt, "\\x00");
    return arena_strdup(texts, buffer_string(&spelt));
}

/* Returns how many values the rows have. */
static uint64_t read_ends(struct reader *reader, uint64_t row_count, struct rows_column *column)
{
    uint64_t previous = 0;

    for (uint64_t row = 0; row < row_count && !reader->failed; row++) {
        uint64_t end = reader_u64(reader);

        if (end < previous)
            reader_fail(reader);
        VECTOR_PUSH(&column->ends, column->values.count + end);
        previous = end;
    }
    return previous;
}

static void read_column(struct reader *reader, const struct column_spec *spec, uint64_t row_count,
                        struct rows_column *column, struct arena *texts)
{
    struct column_shape shape = shape_of(spec->type);

    expect_text(reader, spec->name);
    expect_text(reader, spec->type);

    uint64_t count = shape.is_array ? read_ends(reader, row_count, column) : row_count;

    if (count > reader_left(reader) / (shape.width ?: 1)) {
        reader_fail(reader);
        return;
    }
    VECTOR_RESERVE(&column->values, column->values.count + count);
    for (uint64_t i = 0; i < count; i++) {
        union native_value *value = &column->values.items[column->values.count++];

        if (shape.width)
            value->number = reader_uint(reader, shape.width);
        else
            value->text = read_text(reader, texts);
    }
}

bool native_decode(const void *data, size_t size, const struct column_spec *specs,
                   struct native_rows *rows)
{
    struct reader reader = reader_of(data, size, false);
    size_t column_count = count_columns(specs);

    while (reader_left(&reader)) {
        uint64_t claimed_columns = reader_uleb(&reader);
        uint64_t row_count = reader_uleb(&reader);

        if (claimed_columns != column_count)
            reader_fail(&reader);
        for (size_t i = 0; i < column_count && !reader.failed; i++)
            read_column(&reader, &specs[i], row_count, &rows->columns[i], &rows->texts);
        rows->count += row_count;
    }
    if (reader.failed)
        native_rows_deinit(rows);
    return !reader.failed;
}

struct native_array native_array(const struct native_rows *rows, size_t row, size_t column)
{
    const struct rows_column *array = &rows->columns[column];
    size_t start = row ? array->ends.items[row - 1] : 0;
    size_t count = array->ends.items[row] - start;

    return (struct native_array){count ? array->values.items + start : NULL, count};
}
