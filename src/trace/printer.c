#include "trace/printer.h"

#include "base/clock.h"
#include "trace/print/complaint.h"
#include "trace/print/formatted.h"
#include "trace/print/map.h"
#include "trace/print/outcomes.h"
#include "trace/print/words.h"

#include <inttypes.h>

struct printer {
    struct printer_options options;
    struct speller speller;
    struct style style;
    struct buffer *results; /* for all but folded stacks */
    struct buffer *notices;
    struct arena arena;
    struct format_string *formats; /* by action */
    struct buffer message;
    bool has_ended;
};

static void parse_format(struct arena *arena, const char *text, struct format_string *format)
{
    /* The compiler has refused a bad format, but a plan may also come from a file. */
    if (failed(format_string_parse(arena, text, format)))
        *format =
            (struct format_string){.pieces = ARENA_NEW(arena, struct format_piece, .text = text,
                                                       .text_size = strlen(text)),
                                   .count = 1};
}

struct printer *printer_new(const struct plan *plan, struct stacks *stacks,
                            const struct printer_options *options)
{
    struct printer *printer = xmalloc(sizeof(*printer));
    bool is_json = options->format == OUTPUT_JSON || options->format == OUTPUT_RICH_JSON;

    *printer = (struct printer){
        .options = *options,
        .speller = {.plan = plan, .stacks = stacks},
        .style = {.is_json = is_json, .escapes_controls = options->escapes_controls && !is_json},
        .results = options->format == OUTPUT_FOLDED ? options->errors : options->out,
        .notices = is_json ? options->out : options->errors,
    };
    printer->formats = arena_alloc(&printer->arena, plan->action_count * sizeof(*printer->formats));
    for (size_t i = 0; i < plan->action_count; i++)
        if (plan->actions[i].kind <= ACTION_CAT)
            parse_format(&printer->arena, plan->actions[i].text, &printer->formats[i]);
    return printer;
}

void printer_free(struct printer *printer)
{
    if (!printer)
        return;
    speller_deinit(&printer->speller);
    arena_deinit(&printer->arena);
    buffer_deinit(&printer->message);
    free(printer);
}

static const struct format_string *format_of(const struct printer *printer,
                                             const struct action *action)
{
    return &printer->formats[action - printer->speller.plan->actions];
}

static struct value payload_member(const struct action *action, const uint8_t *payload,
                                   size_t index)
{
    return value_member((struct value){action->payload, payload},
                        &type_members(action->payload)->fields[index]);
}

static void open_json(struct buffer *out, const char *type)
{
    buffer_append_string(out, "{\"type\": \"");
    buffer_append_string(out, type);
    buffer_append_string(out, "\", \"data\": ");
}

/* Returns where a message's text goes, until `end_message`. */
static struct buffer *begin_message(struct printer *printer)
{
    printer->message.size = 0;
    return printer->style.is_json ? &printer->message : printer->results;
}

static void end_message(struct printer *printer, const char *json_type, bool ends_line)
{
    struct buffer *out = printer->results;

    if (printer->style.is_json) {
        open_json(out, json_type);
        append_json_string(out, buffer_string(&printer->message), printer->message.size);
        buffer_append_string(out, "}\n");
    } else if (ends_line) {
        buffer_append_byte(out, '\n');
    }
}

static void append_event_text(struct printer *printer, struct buffer *out,
                              const struct action *action, const uint8_t *payload)
{
    append_formatted(&printer->speller, out, format_of(printer, action),
                     (struct value){action->payload, payload}, printer->style.escapes_controls);
}

static void append_foreign(struct buffer *out, const void *text, size_t size, bool escapes)
{
    if (escapes && size > 0)
        append_inert(out, text, size);
    else
        buffer_append(out, text, size);
}

static void print_join(struct printer *printer, const struct action *action, const uint8_t *payload)
{
    uint64_t count = value_number(payload_member(action, payload, 0));
    struct value strings = payload_member(action, payload, 1);
    size_t string_size = strings.type->element->size;
    struct buffer *out = begin_message(printer);

    for (size_t i = 0; i < count && i < strings.type->length; i++) {
        const char *string = (const char *)strings.bytes + i * string_size;

        if (i > 0)
            buffer_append_string(out, action->text);
        append_foreign(out, string, strnlen(string, string_size), printer->style.escapes_controls);
    }
    end_message(printer, "join", true);
}

static void print_value(struct printer *printer, struct value value)
{
    if (printer->style.is_json)
        open_json(printer->results, "value");
    append_value(&printer->speller, printer->results, value, printer->style);
    buffer_append_string(printer->results, printer->style.is_json ? "}\n" : "\n");
}

static void print_complaint(struct printer *printer, const struct action *action,
                            const uint8_t *payload)
{
    bool is_json = printer->style.is_json;
    int64_t result;

    if (printer->options.hides_warnings && action->kind != ACTION_ERRORF)
        return;
    if (action->kind == ACTION_RUNTIME_ERROR) {
        append_runtime_error(printer->notices, action, is_json);
    } else if (action->kind == ACTION_HELPER_ERROR) {
        memcpy(&result, payload, sizeof(result));
        append_helper_error(printer->notices, action, result, is_json);
    } else {
        printer->message.size = 0;
        append_event_text(printer, &printer->message, action, payload);
        append_complaint(printer->notices, action, &printer->message, is_json);
    }
}

void printer_event(struct printer *printer, const struct action *action, const uint8_t *payload)
{
    switch (action->kind) {
    case ACTION_PRINTF:
        append_event_text(printer, begin_message(printer), action, payload);
        end_message(printer, "printf", false);
        break;
    case ACTION_PRINT:
        print_value(printer, payload_member(action, payload, 0));
        break;
    case ACTION_TIME:
        host_append_time(&printer->speller.names, begin_message(printer), action->text,
                         clock_now(CLOCK_REALTIME));
        end_message(printer, "time", false);
        break;
    case ACTION_JOIN:
        print_join(printer, action, payload);
        break;
    case ACTION_ERRORF:
    case ACTION_WARNF:
    case ACTION_HELPER_ERROR:
    case ACTION_RUNTIME_ERROR:
        print_complaint(printer, action, payload);
        break;
    default: /* prints nothing by itself */
        break;
    }
}

void printer_expand(struct printer *printer, const struct action *action, const uint8_t *payload,
                    struct buffer *text)
{
    append_formatted(&printer->speller, text, format_of(printer, action),
                     (struct value){action->payload, payload}, false);
}

void printer_relay(struct printer *printer, const struct action *action, const void *data,
                   size_t size)
{
    bool is_command = action->kind == ACTION_SYSTEM;

    /* A file that a probe chose, such as /proc/PID/cmdline, is no more ours than its strings. */
    bool is_foreign = !is_command && format_of(printer, action)->argument_count > 0;

    append_foreign(begin_message(printer), data, size,
                   is_foreign && printer->style.escapes_controls);
    end_message(printer, is_command ? "syscall" : "cat", is_command);
}

static void append_map_text(struct buffer *out, const char *type, const struct script_map *map,
                            struct buffer *text)
{
    open_json(out, type);
    buffer_append_byte(out, '{');
    append_json_string(out, map->name, strlen(map->name));
    buffer_append_string(out, ": ");
    append_json_string(out, buffer_string(text), text->size);
    buffer_append_string(out, "}}\n");
}

static void print_rich_map(struct printer *printer, const struct table *table, struct style style)
{
    struct buffer *text = begin_message(printer);

    if (table->rows.count == 0) {
        if (!printer->has_ended)
            append_map_text(printer->results, "empty", table->map, text);
    } else if (can_fold(table)) {
        append_folded(&printer->speller, text, table, style.divisor);
        append_map_text(printer->results, "folded", table->map, text);
    } else {
        append_map(&printer->speller, printer->results, table, style);
    }
}

void printer_map(struct printer *printer, const struct script_map *map,
                 struct map_snapshot *snapshot, uint64_t top, uint64_t divisor)
{
    struct style style = printer->style;
    struct table table;

    style.divisor = divisor;
    table_init(&table, map, snapshot, printer->speller.stacks, top);
    if (printer->options.format == OUTPUT_RICH_JSON)
        print_rich_map(printer, &table, style);
    else if (printer->options.format == OUTPUT_FOLDED && can_fold(&table))
        append_folded(&printer->speller, printer->options.out, &table, divisor);
    else
        append_map(&printer->speller, printer->results, &table, style);
    table_deinit(&table);
}

static void append_json_count(struct buffer *out, const char *type, const char *noun,
                              uint64_t count)
{
    buffer_printf(out,
                  "{\"type\": \"%s\", \"count\": %" PRIu64 ", \"data\": {\"%s\": %" PRIu64 "}}\n",
                  type, count, noun, count);
}

void printer_attached(struct printer *printer, size_t probe_count)
{
    if (printer->style.is_json)
        append_json_count(printer->notices, "attached_probes", "probes", probe_count);
    else
        buffer_printf(printer->notices, "Attached %zu probe%s\n", probe_count,
                      probe_count == 1 ? "" : "s");
}

void printer_lost(struct printer *printer, uint64_t event_count)
{
    if (printer->style.is_json)
        append_json_count(printer->notices, "lost_events", "events", event_count);
    else
        buffer_printf(printer->notices, "Lost %" PRIu64 " events\n", event_count);
}

void printer_end(struct printer *printer)
{
    printer->has_ended = true;
    if (printer->options.format == OUTPUT_TEXT)
        buffer_append_string(printer->results, "\n\n");
}

void printer_tests(struct printer *printer, const struct test_outcome *outcomes, size_t count)
{
    append_tests(printer->results, outcomes, count, printer->style.is_json,
                 printer->options.uses_colour);
}

void printer_benchmarks(struct printer *printer, const struct bench_outcome *outcomes, size_t count)
{
    append_benchmarks(printer->results, outcomes, count, printer->style.is_json);
}
