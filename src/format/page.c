#include "format/page.h"

#include "base/text.h"

#include <locale.h>
#include <wchar.h>

enum {
    DEFAULT_WIDTH = 80,
    NARROWEST = 40,
    WIDEST_PARAGRAPH = 100,
    USUAL_LAST_COLUMN = 16,
    GAP = 2,
};

static const char ELLIPSIS[] = "...";

static const char *const escapes[] = {
    [INK_STRONG] = "\033[1m",  [INK_FAINT] = "\033[2m",    [INK_HOT] = "\033[1;31m",
    [INK_COOL] = "\033[1;34m", [INK_WARNING] = "\033[33m", [INK_KERNEL] = "\033[35m",
};

/* Our output is UTF-8 whatever the user's locale, and so is what we measure. */
static unsigned character_width(uint32_t code_point)
{
    locale_t utf8 = code_point < 0x80 ? NULL : newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);

    if (!utf8)
        return 1;

    locale_t previous = uselocale(utf8);
    int width = wcwidth((wchar_t)code_point);

    uselocale(previous);
    freelocale(utf8);
    return width < 0 ? 1 : (unsigned)width;
}

struct extent {
    size_t size;
    unsigned width;
};

/* As much of the first `size` bytes of printable `text` as fits in `room` columns. */
static struct extent measure(const char *text, size_t size, unsigned room)
{
    struct extent extent = {0};

    while (extent.size < size) {
        uint32_t code_point;
        size_t length = utf8_decode(text + extent.size, &code_point);
        unsigned width = character_width(code_point);

        if (width > room - extent.width)
            break;
        extent.size += length ? length : 1;
        extent.width += width;
    }
    return extent;
}

static unsigned width_of(const char *text, size_t size)
{
    return measure(text, size, UINT32_MAX).width;
}

static unsigned page_width(const struct page *page)
{
    unsigned width = page->presentation.width ? page->presentation.width : DEFAULT_WIDTH;

    return width < NARROWEST ? NARROWEST : width;
}

static void print(const struct page *page, enum ink ink, const char *text)
{
    if (page->presentation.has_colour && ink != INK_PLAIN && *text)
        fprintf(page->out, "%s%s\033[0m", escapes[ink], text);
    else
        fputs(text, page->out);
}

/* Appends printable `text`, shortened to `room` columns if it needs more. Some of the end always
 * stays, since that is where long names differ: in a method, a line number or an offset. */
static void append_fitted(struct buffer *out, const char *text, unsigned room, bool keeps_end)
{
    size_t size = strlen(text);
    unsigned width = width_of(text, size);

    if (width <= room) {
        buffer_append(out, text, size);
        return;
    }

    unsigned kept = room > sizeof(ELLIPSIS) ? room - (unsigned)strlen(ELLIPSIS) : 1;
    struct extent head = measure(text, size, keeps_end ? 0 : kept * 3 / 5);
    unsigned tail_start = width - (kept - head.width);
    struct extent dropped = measure(text, size, tail_start);

    /* A wide character that straddles the cut goes too. */
    if (dropped.width < tail_start)
        dropped = measure(text, size, tail_start + 1);
    buffer_printf(out, "%.*s%s%s", (int)head.size, text, ELLIPSIS, text + dropped.size);
}

void page_blank_line(const struct page *page)
{
    fputc('\n', page->out);
}

void page_line(const struct page *page, enum ink ink, const char *text)
{
    SCOPED_BUFFER(printable);
    SCOPED_BUFFER(line);

    text_append_printable(&printable, text);
    append_fitted(&line, buffer_string(&printable),
                  page->presentation.width ? page_width(page) : UINT32_MAX, false);
    print(page, ink, buffer_string(&line));
    page_blank_line(page);
}

static void append_wrapped(struct buffer *out, const char *text, unsigned indent, unsigned limit)
{
    for (unsigned column = indent; *text; text += strspn(text, " ")) {
        size_t size = strcspn(text, " ");
        unsigned width = width_of(text, size);

        if (column > indent && column + 1 + width > limit) {
            buffer_printf(out, "\n%*s", (int)indent, "");
            column = indent;
        } else if (column > indent) {
            buffer_append_byte(out, ' ');
            column++;
        }
        buffer_append(out, text, size);
        column += width;
        text += size;
    }
}

void page_paragraph(const struct page *page, enum ink ink, const char *lead, const char *format,
                    ...)
{
    SCOPED_BUFFER(raw);
    SCOPED_BUFFER(printable);
    SCOPED_BUFFER(wrapped);
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&raw, format, arguments);
    va_end(arguments);
    text_append_printable(&printable, buffer_string(&raw));
    buffer_append_string(&wrapped, lead);
    append_wrapped(&wrapped, buffer_string(&printable), (unsigned)strlen(lead),
                   page_width(page) < WIDEST_PARAGRAPH ? page_width(page) : WIDEST_PARAGRAPH);
    print(page, ink, buffer_string(&wrapped));
    page_blank_line(page);
}

void page_note(void *page, const char *sentence)
{
    page_paragraph(page, INK_WARNING, "Note: ", "%s", sentence);
}

void page_table_deinit(struct table *table)
{
    VECTOR_FREE(&table->cells);
    arena_deinit(&table->texts);
}

void table_add(struct table *table, enum ink ink, const char *text)
{
    SCOPED_BUFFER(printable);

    text_append_printable(&printable, text);

    const char *kept = arena_strdup(&table->texts, buffer_string(&printable));

    VECTOR_PUSH(&table->cells, (struct table_cell){kept, width_of(kept, printable.size), ink});
}

struct layout {
    size_t count;
    unsigned widths[TABLE_COLUMN_LIMIT]; /* 0 for a column that is left out */
};

static struct layout natural_layout(const struct table *table, unsigned widest)
{
    struct layout layout = {1, {0}};

    while (layout.count < TABLE_COLUMN_LIMIT && table->columns[layout.count].title)
        layout.count++;
    for (size_t i = 0; i < table->cells.count; i++) {
        unsigned *width = &layout.widths[i % layout.count];
        unsigned title = (unsigned)strlen(table->columns[i % layout.count].title);
        unsigned cell = table->cells.items[i].width < widest ? table->cells.items[i].width : widest;

        if (cell > 0 && title > *width)
            *width = title;
        if (cell > *width)
            *width = cell;
    }
    return layout;
}

static void cap_last_column(struct layout *layout, unsigned widest)
{
    size_t last = layout->count - 1;

    while (last > 0 && layout->widths[last] == 0)
        last--;
    if (layout->widths[last] > widest)
        layout->widths[last] = widest;
}

/* Takes a column at a time from whichever is widest for its share. */
static void narrow_to(struct layout *layout, const struct table *table, unsigned room)
{
    unsigned needed = 0;

    for (size_t i = 0; i < layout->count; i++)
        needed += layout->widths[i] ? layout->widths[i] + GAP : 0;
    for (; needed > room + GAP; needed--) {
        unsigned *widest = NULL;
        unsigned widest_share = 1;

        for (size_t i = 0; i < layout->count; i++) {
            const struct table_column *column = &table->columns[i];

            if (column->is_figure || layout->widths[i] <= strlen(column->title))
                continue;
            if (!widest || layout->widths[i] * widest_share > *widest * column->share) {
                widest = &layout->widths[i];
                widest_share = column->share;
            }
        }
        if (!widest)
            return;
        --*widest;
    }
}

/* In a pipe, a cell that is too wide pushes the next ones along, until there is room again. */
static void print_row(const struct page *page, const struct table *table,
                      const struct layout *layout, const struct table_cell *cells)
{
    unsigned at = 0;
    unsigned column_start = 0;

    for (size_t i = 0; i < layout->count; i++) {
        const struct table_column *column = &table->columns[i];
        unsigned room = layout->widths[i];
        SCOPED_BUFFER(text);

        if (room == 0)
            continue;
        append_fitted(&text, cells[i].text, page->presentation.width ? room : UINT32_MAX,
                      column->keeps_end);

        unsigned width = width_of(buffer_string(&text), text.size);
        unsigned start = column_start + (column->is_figure && width < room ? room - width : 0);

        column_start += room + GAP;
        if (text.size == 0)
            continue;
        if (at > 0 && start < at + GAP)
            start = at + GAP;
        fprintf(page->out, "%*s", (int)(start - at), "");
        print(page, cells[i].ink, buffer_string(&text));
        at = start + width;
    }
    page_blank_line(page);
}

void page_table(const struct page *page, const struct table *table)
{
    struct layout layout = natural_layout(table, page_width(page));
    struct table_cell titles[TABLE_COLUMN_LIMIT] = {0};

    /* In a pipe the last column may run over without moving another, so it gives way first. */
    if (!page->presentation.width)
        cap_last_column(&layout, USUAL_LAST_COLUMN);
    narrow_to(&layout, table, page_width(page));
    for (size_t i = 0; i < layout.count; i++)
        titles[i] = (struct table_cell){.text = table->columns[i].title, .ink = INK_STRONG};
    print_row(page, table, &layout, titles);
    for (size_t i = 0; i + layout.count <= table->cells.count; i += layout.count)
        print_row(page, table, &layout, table->cells.items + i);
}
