#include "format/annotation.h"

#include "base/file.h"
#include "base/text.h"
#include "format/json_values.h"
#include "format/page.h"

enum {
    TAB_WIDTH = 8,
    HOT_LINE_DIVISOR = 10, /* a line is hot with this part of the function's total */
};

static void describe_annotation_caveats(const struct annotation *annotation, caveat_sink *sink,
                                        void *context)
{
    VECTOR_EACH (notice, &annotation->notices)
        sink(context, *notice);
    describe_other_events(&annotation->report, sink, context);
    describe_caveats(&annotation->report, sink, context);
    describe_truncation(&annotation->report, sink, context);
}

static struct figure share_of(const struct annotation *annotation, uint64_t weight)
{
    return figure_share(weight, tally_weight(annotation->report.tally));
}

static void add_weight(struct table *table, const struct annotation *annotation, uint64_t weight)
{
    table_add(table, weight >= annotation->total / HOT_LINE_DIVISOR ? INK_HOT : INK_PLAIN,
              weight ? share_of(annotation, weight).text : "");
}

static void add_source(struct table *table, const struct annotated_line *line)
{
    SCOPED_BUFFER(text);

    for (const char *at = line->text; at && *at; at++) {
        if (*at == '\t')
            buffer_printf(&text, "%*s", TAB_WIDTH - (int)(text.size % TAB_WIDTH), "");
        else
            buffer_append_byte(&text, (uint8_t)*at);
    }
    table_add(table, line->total ? INK_PLAIN : INK_FAINT, buffer_string(&text));
}

static void add_gap(struct table *table)
{
    table_add(table, INK_PLAIN, "");
    table_add(table, INK_PLAIN, "");
    table_add(table, INK_FAINT, "...");
    table_add(table, INK_PLAIN, "");
}

static void print_part(const struct page *page, const struct annotation *annotation,
                       const struct annotated_part *part)
{
    SCOPED_TABLE(table, {"Self", .is_figure = true}, {"Total", .is_figure = true},
                 {"Line", .is_figure = true}, {"Source", .share = 1});
    const char *file = part->found_at ? part->found_at : *part->file ? part->file : "Unknown file";
    SCOPED_BUFFER(title);
    uint32_t previous = 0;

    VECTOR_EACH (line, &part->lines) {
        SCOPED_FREE char *number = line->number ? xasprintf("%u", line->number) : xstrdup("?");

        if (part->found_at && previous && line->number > previous + 1)
            add_gap(&table);
        add_weight(&table, annotation, line->self);
        add_weight(&table, annotation, line->total);
        table_add(&table, INK_FAINT, number);
        add_source(&table, line);
        previous = line->number;
    }
    buffer_printf(&title, "%s%s", file, *part->file && !part->found_at ? " (no source)" : "");
    if (part->is_inlined)
        buffer_printf(&title, ": %s, inlined", part->function);
    page_blank_line(page);
    page_line(page, INK_STRONG, buffer_string(&title));
    page_table(page, &table);
}

static void print_heading(const struct page *page, const struct annotation *annotation)
{
    const char *object = path_basename(object_path(annotation->report.profile, annotation->object));
    SCOPED_FREE char *title = annotation->object
                                  ? xasprintf("%s in %s", annotation->function, object)
                                  : xstrdup(annotation->function);
    SCOPED_BUFFER(shares);

    buffer_printf(&shares, "%s self, ", share_of(annotation, annotation->self).text);
    if (annotation->inlined)
        buffer_printf(&shares, "%s in inlined code, ",
                      share_of(annotation, annotation->inlined).text);
    buffer_printf(&shares, "%s total, of ", share_of(annotation, annotation->total).text);
    describe_selection(annotation->report.tally, &shares);
    page_line(page, INK_STRONG, title);
    page_paragraph(page, INK_PLAIN, "", "%s", buffer_string(&shares));
}

static void write_text(const struct annotation *annotation, FILE *out)
{
    struct page page = {out, annotation->report.presentation};

    print_heading(&page, annotation);
    describe_annotation_caveats(annotation, page_note, &page);
    VECTOR_EACH (part, &annotation->parts)
        print_part(&page, annotation, part);
}

static json_t *optional_text(const char *text)
{
    return text ? text_value(text) : json_null();
}

/* Tabs are kept, as JSON can spell them. */
static json_t *source_value(const char *text)
{
    SCOPED_FREE char *copy = text ? xstrdup(text) : NULL;
    SCOPED_BUFFER(printable);

    for (char *rest = copy; rest;) {
        text_append_printable(&printable, strsep(&rest, "\t"));
        buffer_append_string(&printable, rest ? "\t" : "");
    }
    return text ? json_string(buffer_string(&printable)) : json_null();
}

static json_t *part_value(const struct annotated_part *part)
{
    json_t *value = json_pack("{so sb so so}", "function", text_value(part->function), "inlined",
                              part->is_inlined, "file", text_value(part->file), "found_at",
                              optional_text(part->found_at));
    json_t *lines = add_member(value, "lines", json_array());

    VECTOR_EACH (line, &part->lines)
        json_array_append_new(lines,
                              json_pack("{so so so so}", "line", count_value(line->number), "self",
                                        count_value(line->self), "total", count_value(line->total),
                                        "text", source_value(line->text)));
    return value;
}

static void write_json(const struct annotation *annotation, FILE *out)
{
    json_auto_t *root = selection_value(annotation->report.tally);

    set_member(root, "function", text_value(annotation->function));
    set_member(root, "object",
               text_value(object_path(annotation->report.profile, annotation->object)));
    set_member(root, "self", count_value(annotation->self));
    set_member(root, "inlined", count_value(annotation->inlined));
    set_member(root, "total", count_value(annotation->total));

    json_t *parts = add_member(root, "parts", json_array());

    VECTOR_EACH (part, &annotation->parts)
        json_array_append_new(parts, part_value(part));
    describe_annotation_caveats(annotation, add_sentence,
                                add_member(root, "notices", json_array()));
    write_value(root, out);
}

const char *const annotation_format_names[] = {"text", "json", NULL};
void (*const annotation_formats[])(const struct annotation *, FILE *) = {write_text, write_json};
