#include "format/firefox_tables.h"

#include "base/file.h"
#include "format/export.h"
#include "format/wording.h"

void firefox_tables_deinit(struct firefox_tables *tables)
{
    VECTOR_FREE(&tables->stacks);
    VECTOR_FREE(&tables->frames);
    VECTOR_FREE(&tables->functions);
    VECTOR_FREE(&tables->resources);
    row_index_deinit(&tables->stack_index);
    row_index_deinit(&tables->frame_index);
    row_index_deinit(&tables->resource_index);
    map_deinit(&tables->row_of_stack);
    map_deinit(&tables->row_of_function);
}

static uint32_t add_resource(struct firefox_tables *tables, uint32_t object)
{
    const char *name = path_basename(object_path(tables->profile, object));
    struct firefox_resource row = {object - 1, string_table_intern(tables->strings, name)};

    return INTERN_ROW(&tables->resource_index, &tables->resources, sizeof(row), &row);
}

static uint32_t add_function(struct firefox_tables *tables, const struct location *location)
{
    const struct profile *profile = tables->profile;
    uint32_t object = profile->functions.items[location->function].object;
    struct map_entry *known = map_insert(&tables->row_of_function, location->function);

    if (!known->number) {
        struct firefox_function row = {
            string_table_intern(tables->strings, function_name(profile, location->function)),
            object ? add_resource(tables, object) : FIREFOX_NONE, FIREFOX_NONE};

        VECTOR_PUSH(&tables->functions, row);
        known->number = tables->functions.count;
    }
    return (uint32_t)known->number - 1;
}

/* There a function has one file, so lines of any other are left out rather than misplaced. */
static uint32_t line_in(struct firefox_tables *tables, uint32_t function,
                        const struct location *location)
{
    struct firefox_function *row = &tables->functions.items[function];
    uint32_t file =
        string_table_intern(tables->strings, profile_text(tables->profile, location->file));

    if (file && row->file == FIREFOX_NONE)
        row->file = file;
    return location->line && file == row->file ? location->line : FIREFOX_NONE;
}

/* Adds a row for the frame's function, and one for each that is inlined there. */
static uint32_t add_calls(struct firefox_tables *tables, uint32_t prefix, uint32_t frame)
{
    struct profile *profile = tables->profile;
    enum frame_kind kind = profile->frames.items[frame].kind;
    SCOPED_VECTOR(uint32_t) chain = {0};

    for (uint32_t at = exported_location(profile, frame); at;
         at = profile->locations.items[at].inlined_into)
        VECTOR_PUSH(&chain, at);
    for (uint32_t depth = 0; depth < chain.count; depth++) {
        const struct location *location =
            &profile->locations.items[chain.items[chain.count - 1 - depth]];
        uint32_t function = add_function(tables, location);
        struct firefox_frame call = {function, line_in(tables, function, location), depth,
                                     kind == FRAME_CUT ? LABEL_CUT
                                                       : label_style_of(profile, kind, location)};
        struct firefox_stack row = {
            prefix, INTERN_ROW(&tables->frame_index, &tables->frames, sizeof(call), &call)};

        prefix = INTERN_ROW(&tables->stack_index, &tables->stacks, sizeof(row), &row);
    }
    return prefix;
}

uint32_t firefox_tables_add_stack(struct firefox_tables *tables, uint32_t stack)
{
    const struct stack *rows = tables->profile->stacks.items;
    SCOPED_VECTOR(uint32_t) unknown = {0};
    uint32_t row = FIREFOX_NONE;

    do {
        const struct map_entry *known = map_find(&tables->row_of_stack, stack);

        if (known) {
            row = (uint32_t)known->number;
            break;
        }
        VECTOR_PUSH(&unknown, stack);
    } while ((stack = rows[stack].caller));
    while (unknown.count > 0) {
        stack = unknown.items[--unknown.count];
        row = add_calls(tables, row, rows[stack].frame);
        map_insert(&tables->row_of_stack, stack)->number = row;
    }
    return row;
}

struct column {
    const char *name;
    const char *none; /* what stands for FIREFOX_NONE */
    size_t field;     /* its offset in a row, or NO_FIELD when every value is `none` */
};

#define NO_FIELD SIZE_MAX

struct rows {
    const void *items;
    size_t count;
    size_t size;
};

#define ROWS(vector) ((struct rows){(vector).items, (vector).count, sizeof(*(vector).items)})

static void append_table(struct buffer *out, const char *name, const struct column *columns,
                         struct rows rows)
{
    buffer_printf(out, ",\n\"%s\":{\"length\":%zu", name, rows.count);
    for (const struct column *column = columns; column->name; column++) {
        buffer_printf(out, ",\"%s\":[", column->name);
        for (size_t i = 0; i < rows.count; i++) {
            uint32_t value = FIREFOX_NONE;

            if (column->field != NO_FIELD)
                memcpy(&value, (const char *)rows.items + i * rows.size + column->field,
                       sizeof(value));
            buffer_append_string(out, i ? "," : "");
            if (value == FIREFOX_NONE)
                buffer_append_string(out, column->none);
            else
                append_number(out, value);
        }
        buffer_append_byte(out, ']');
    }
    buffer_append_byte(out, '}');
}

static const struct column stack_columns[] = {
    {"prefix", "null", offsetof(struct firefox_stack, prefix)},
    {"frame", "null", offsetof(struct firefox_stack, frame)},
    {0},
};

static const struct column frame_columns[] = {
    {"func", "null", offsetof(struct firefox_frame, function)},
    {"line", "null", offsetof(struct firefox_frame, line)},
    {"inlineDepth", "0", offsetof(struct firefox_frame, inline_depth)},
    {"category", "null", offsetof(struct firefox_frame, category)},
    {"subcategory", "0", NO_FIELD},
    {"address", "-1", NO_FIELD},
    {"nativeSymbol", "null", NO_FIELD},
    {"innerWindowID", "0", NO_FIELD},
    {"column", "null", NO_FIELD},
    {0},
};

static const struct column function_columns[] = {
    {"name", "null", offsetof(struct firefox_function, name)},
    {"resource", "-1", offsetof(struct firefox_function, resource)},
    {"fileName", "null", offsetof(struct firefox_function, file)},
    {"isJS", "false", NO_FIELD},
    {"relevantForJS", "false", NO_FIELD},
    {"lineNumber", "null", NO_FIELD},
    {"columnNumber", "null", NO_FIELD},
    {0},
};

static const struct column resource_columns[] = {
    {"lib", "null", offsetof(struct firefox_resource, library)},
    {"name", "null", offsetof(struct firefox_resource, name)},
    {"host", "null", NO_FIELD},
    {"type", "1", NO_FIELD}, /* a library */
    {0},
};

void firefox_tables_append(const struct firefox_tables *tables, struct buffer *out)
{
    append_table(out, "stackTable", stack_columns, ROWS(tables->stacks));
    append_table(out, "frameTable", frame_columns, ROWS(tables->frames));
    append_table(out, "funcTable", function_columns, ROWS(tables->functions));
    append_table(out, "resourceTable", resource_columns, ROWS(tables->resources));
    buffer_append_string(out, ",\n\"nativeSymbols\":{\"length\":0,\"libIndex\":[],\"address\":[],"
                              "\"name\":[],\"functionSize\":[]},"
                              "\"markers\":{\"length\":0,\"data\":[],\"name\":[],\"startTime\":[],"
                              "\"endTime\":[],\"phase\":[],\"category\":[]}");
}
