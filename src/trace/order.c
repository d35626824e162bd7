/* An order travels as fields, each a terminated name, a size in LEB128, and that many bytes. A
 * field that is zero or NULL is left out, and that of a list repeats. */
#include "trace/order.h"

#include "base/reader.h"
#include "compile/compile.h"

#include <limits.h>

enum field_type {
    FIELD_FLAG,
    FIELD_NUMBER, /* an int or an unsigned, in LEB128 */
    FIELD_TEXT,
    FIELD_TEXTS,
};

enum {
    ARCHIVE_ENTRY_LIMIT = 4096
};

#define AT(name) offsetof(struct trace_order, name)

static const struct order_field {
    const char *name;
    enum field_type type;
    size_t offset;
    uint64_t maximum;
} FIELDS[] = {
    {"goal", FIELD_NUMBER, AT(goal), GOAL_DESCRIBE_MACHINE},
    {"mode", FIELD_NUMBER, AT(mode), MODE_BENCH},
    {"search", FIELD_TEXT, AT(search), 0},
    {"parameter", FIELD_TEXTS, AT(parameters), 0},
    {"named-parameter", FIELD_TEXTS, AT(named_parameters), 0},
    {"variable", FIELD_TEXTS, AT(environment), 0},
    {"script-help", FIELD_FLAG, AT(wants_script_help), 0},
    {"include-folder", FIELD_TEXTS, AT(include_folders), 0},
    {"include", FIELD_TEXTS, AT(includes), 0},
    {"debuginfo", FIELD_TEXT, AT(debug_folders), 0},
    {"no-feature", FIELD_TEXT, AT(disabled_features), 0},
    {"traceable-functions", FIELD_TEXT, AT(traceable_functions), 0},
    {"probe-filter", FIELD_TEXT, AT(probe_filter), 0},
    {"unsafe", FIELD_FLAG, AT(allows_unsafe), 0},
    {"usdt-file-activation", FIELD_FLAG, AT(activates_usdt_by_file), 0},
    {"native-only", FIELD_FLAG, AT(is_native_only), 0},
    {"cmd", FIELD_TEXT, AT(command), 0},
    {"pid", FIELD_NUMBER, AT(pid), INT_MAX},
    {"milliseconds", FIELD_NUMBER, AT(time_limit_ms), INT_MAX},
    {"format", FIELD_NUMBER, AT(format), OUTPUT_RICH_JSON},
    {"buffered", FIELD_FLAG, AT(holds_output), 0},
    {"quiet", FIELD_FLAG, AT(is_quiet), 0},
    {"verbose", FIELD_FLAG, AT(is_verbose), 0},
    {"warnings", FIELD_FLAG, AT(reports_failed_reads), 0},
    {"no-warnings", FIELD_FLAG, AT(hides_warnings), 0},
    {"debug", FIELD_NUMBER, AT(stages), INT_MAX},
    {"dry-run", FIELD_FLAG, AT(is_dry_run), 0},
};

void trace_order_deinit(struct trace_order *order)
{
    VECTOR_FREE(&order->parameters.list);
    VECTOR_FREE(&order->named_parameters.list);
    VECTOR_FREE(&order->environment.list);
    VECTOR_FREE(&order->include_folders.list);
    VECTOR_FREE(&order->includes.list);
    VECTOR_FREE(&order->dwarf_pids);
}

static void append_terminated(struct buffer *out, const char *text)
{
    buffer_append(out, text, strlen(text) + 1);
}

static void put_bytes(struct buffer *out, const char *name, const void *data, size_t size)
{
    append_terminated(out, name);
    buffer_append_uleb(out, size);
    buffer_append(out, data, size);
}

static void put_text(struct buffer *out, const char *name, const char *text)
{
    if (text)
        put_bytes(out, name, text, strlen(text));
}

static void put_number(struct buffer *out, const char *name, int number)
{
    SCOPED_BUFFER(value);

    buffer_append_uleb(&value, (uint64_t)number);
    if (number)
        put_bytes(out, name, value.data, value.size);
}

static void put_source(struct buffer *out, const char *name, const char *request,
                       const struct source *source)
{
    SCOPED_BUFFER(value);

    append_terminated(&value, request);
    append_terminated(&value, source->name);
    buffer_append(&value, source->text, source->size);
    put_bytes(out, name, value.data, value.size);
}

static void put_field(struct buffer *out, const struct order_field *field, const void *place)
{
    switch (field->type) {
    case FIELD_FLAG:
        put_text(out, field->name, *(const bool *)place ? "" : NULL);
        break;
    case FIELD_NUMBER:
        put_number(out, field->name, *(const int *)place);
        break;
    case FIELD_TEXT:
        put_text(out, field->name, *(const char *const *)place);
        break;
    case FIELD_TEXTS:
        VECTOR_EACH (text, &((const struct string_list *)place)->list)
            put_text(out, field->name, *text);
        break;
    }
}

void trace_order_encode(const struct trace_order *order, struct buffer *out)
{
    for (size_t i = 0; i < COUNT_OF(FIELDS); i++)
        put_field(out, &FIELDS[i], (const char *)order + FIELDS[i].offset);
    VECTOR_EACH (pid, &order->dwarf_pids)
        put_number(out, "dwarf-pid", *pid);
    if (order->source)
        put_source(out, "script", "", order->source);
    if (!order->archive)
        return;
    put_text(out, "archive", "");
    VECTOR_EACH (entry, &order->archive->entries)
        put_source(out, "file", entry->request, entry->source);
}

static int take_number(struct reader *value, uint64_t maximum)
{
    uint64_t number = reader_uleb(value);

    if (number > maximum)
        reader_fail(value);
    return (int)number;
}

static const char *take_text(struct trace_parcel *parcel, const struct reader *value)
{
    return arena_strndup(&parcel->arena, (const char *)value->at, reader_left(value));
}

static void take_source(struct trace_parcel *parcel, struct reader *value, bool is_script)
{
    const char *request = arena_strdup(&parcel->arena, reader_string(value));
    const char *name = reader_string(value);
    const struct source *source = is_script ? NULL : source_archive_named(&parcel->archive, name);

    if (!source)
        source = source_new(&parcel->arena, name, (const char *)value->at, reader_left(value));
    if (is_script)
        parcel->order.source = source;
    else
        source_archive_add(&parcel->archive, request, source);
}

static void take_value(struct trace_parcel *parcel, const struct order_field *field,
                       struct reader *value)
{
    void *place = (char *)&parcel->order + field->offset;

    switch (field->type) {
    case FIELD_FLAG:
        *(bool *)place = true;
        break;
    case FIELD_NUMBER:
        *(int *)place = take_number(value, field->maximum);
        break;
    case FIELD_TEXT:
        *(const char **)place = take_text(parcel, value);
        break;
    case FIELD_TEXTS:
        VECTOR_PUSH(&((struct string_list *)place)->list, take_text(parcel, value));
        break;
    }
}

/* Returns whether it is known. */
static bool take_field(struct trace_parcel *parcel, const char *name, struct reader *value)
{
    for (size_t i = 0; i < COUNT_OF(FIELDS); i++) {
        if (strcmp(name, FIELDS[i].name) == 0) {
            take_value(parcel, &FIELDS[i], value);
            return true;
        }
    }
    if (strcmp(name, "dwarf-pid") == 0)
        VECTOR_PUSH(&parcel->order.dwarf_pids, take_number(value, INT_MAX));
    else if (strcmp(name, "script") == 0 || strcmp(name, "file") == 0)
        take_source(parcel, value, name[0] == 's');
    else if (strcmp(name, "archive") == 0)
        parcel->archive.refuses_imports = false;
    else
        return false;
    return true;
}

struct error *trace_parcel_decode(struct trace_parcel *parcel, const void *data, size_t size)
{
    struct trace_order *order = &parcel->order;
    struct reader reader = reader_of(data, size, false);

    parcel->archive = (struct source_archive){
        .is_sealed = true, .omits_system_headers = true, .refuses_imports = true};
    order->archive = &parcel->archive;
    while (reader_left(&reader)) {
        const char *name = reader_string(&reader);
        struct reader value = reader_slice(&reader, reader_uleb(&reader));

        if (reader.failed)
            return error_new("the request to trace is damaged");
        if (!take_field(parcel, name, &value) || value.failed)
            return error_hint(error_new("this agent does not understand the option '%.64s'", name),
                              "update it, with `hotline-agent --update`");
        if (parcel->archive.entries.count > ARCHIVE_ENTRY_LIMIT)
            return error_new("the script takes more than %d files", ARCHIVE_ENTRY_LIMIT);
    }
    if (!order->source && order->goal != GOAL_DESCRIBE_MACHINE &&
        (order->goal != GOAL_LIST || !order->search))
        return error_new("the request to trace has no script");
    return NULL;
}

void trace_parcel_deinit(struct trace_parcel *parcel)
{
    trace_order_deinit(&parcel->order);
    source_archive_deinit(&parcel->archive);
    arena_deinit(&parcel->arena);
}
