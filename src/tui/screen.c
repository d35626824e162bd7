#include "tui/screen.h"

#include "base/file.h"
#include "base/text.h"

#include <unistd.h>
#include <wchar.h>

static const struct cell BLANK = {.text = " "};

static void drop_shown_links(struct screen *screen)
{
    VECTOR_EACH (link, &screen->shown_links)
        free(*link);
    VECTOR_FREE(&screen->shown_links);
}

void screen_deinit(struct screen *screen)
{
    drop_shown_links(screen);
    VECTOR_FREE(&screen->cells);
    VECTOR_FREE(&screen->shown);
    VECTOR_FREE(&screen->links);
    buffer_deinit(&screen->text);
}

void screen_forget(struct screen *screen)
{
    screen->shown.count = 0;
}

void screen_begin(struct screen *screen)
{
    screen->width = screen->terminal->width;
    screen->height = screen->terminal->height;
    VECTOR_RESIZE(&screen->cells, (size_t)screen->width * (size_t)screen->height);
    VECTOR_EACH (cell, &screen->cells)
        *cell = BLANK;
}

static bool row_is_shown(const struct screen *screen, size_t start)
{
    const struct cell *cells = screen->cells.items + start;

    if (screen->shown.count != screen->cells.count ||
        memcmp(cells, screen->shown.items + start, (size_t)screen->width * sizeof(*cells)) != 0)
        return false;
    for (int x = 0; x < screen->width; x++)
        if (cells[x].link && strcmp(screen->links.items[cells[x].link - 1],
                                    screen->shown_links.items[cells[x].link - 1]) != 0)
            return false;
    return true;
}

static void append_link(const struct screen *screen, uint16_t link, struct buffer *out)
{
    buffer_printf(out, "\033]8;;%s\033\\", link ? screen->links.items[link - 1] : "");
}

static void append_row(const struct screen *screen, int y, struct buffer *out)
{
    const struct cell *cells = screen->cells.items + (size_t)y * (size_t)screen->width;
    struct cell current = BLANK;
    int end = screen->width;

    while (end > 0 && memcmp(&cells[end - 1], &BLANK, sizeof(BLANK)) == 0)
        end--;
    buffer_printf(out, "\033[%dH", y + 1);
    for (const struct cell *cell = cells; cell < cells + end; current = *cell++) {
        if (cell->link != current.link)
            append_link(screen, cell->link, out);
        if (memcmp(&cell->style, &current.style, sizeof(current.style)) != 0)
            style_append(out, cell->style, screen->terminal->depth);
        buffer_append_string(out, cell->text);
    }
    if (current.link)
        append_link(screen, 0, out);
    buffer_append_string(out, end < screen->width ? "\033[m\033[K" : "\033[m");
}

void screen_flush(struct screen *screen)
{
    struct buffer *out = &screen->text;
    __typeof__(screen->cells) drawn = screen->cells;

    out->size = 0;
    for (int y = 0; y < screen->height; y++)
        if (!row_is_shown(screen, (size_t)y * (size_t)screen->width))
            append_row(screen, y, out);
    fd_write_all(STDOUT_FILENO, out->data, out->size);

    memcpy(&screen->cells, &screen->shown, sizeof(drawn));
    memcpy(&screen->shown, &drawn, sizeof(drawn));
    drop_shown_links(screen);
    VECTOR_EACH (link, &screen->links)
        VECTOR_PUSH(&screen->shown_links, *link);
    screen->links.count = 0;
}

struct pen pen_at(struct screen *screen, int x, int y)
{
    bool is_visible = y >= 0 && y < screen->height && x >= 0;

    return (struct pen){screen, x, y, is_visible ? screen->width : x, 0, 0};
}

struct pen pen_take(struct pen *pen, int width)
{
    struct pen part = *pen;

    if (width < pen->end - pen->x)
        part.end = pen->x + (width > 0 ? width : 0);
    pen->x = part.end > pen->x ? part.end : pen->x;
    return part;
}

void pen_link(struct pen *pen, char *url)
{
    if (url)
        VECTOR_PUSH(&pen->screen->links, url);
    pen->link = url ? (uint16_t)pen->screen->links.count : 0;
}

static struct cell *cell_under(const struct pen *pen)
{
    return pen->screen->cells.items + (size_t)pen->y * (size_t)pen->screen->width + pen->x;
}

static void put(struct pen *pen, struct style style, const char *bytes, size_t length, int width)
{
    struct cell *cell = cell_under(pen);

    /* Half of a wide character cannot stay. */
    if (!cell->text[0])
        memcpy(cell[-1].text, BLANK.text, sizeof(BLANK.text));
    if (pen->x + width < pen->screen->width && !cell[width].text[0])
        memcpy(cell[width].text, BLANK.text, sizeof(BLANK.text));
    if (pen->attributes & REVERSED)
        style = STYLE(0, style.attributes & ~(uint32_t)DIM);
    style.attributes |= pen->attributes;
    for (int i = 0; i < width; i++)
        cell[i] = (struct cell){.link = pen->link, .style = style};
    memcpy(cell->text, bytes, length);
    pen->x += width;
}

static void combine(const struct pen *pen, const char *bytes, size_t length)
{
    struct cell *cell = cell_under(pen) - 1;
    char *text = cell->text[0] ? cell->text : cell[-1].text;
    size_t used = strlen(text);

    if (used + length < sizeof(cell->text))
        memcpy(text + used, bytes, length);
}

/* The columns of the character that `text` starts with, or -1 if the terminal cannot show it. */
static int next_character(const struct screen *screen, const char *text, size_t *length)
{
    uint32_t code_point;

    *length = utf8_decode(text, &code_point);
    if (*length == 1)
        return 1;
    return screen->terminal->is_utf8 ? wcwidth((wchar_t)code_point) : -1;
}

static const char *printable(struct screen *screen, const char *text)
{
    screen->text.size = 0;
    text_append_printable(&screen->text, text);
    return buffer_string(&screen->text);
}

void pen_write(struct pen *pen, struct style style, const char *text)
{
    int start = pen->x;
    size_t length;

    if (pen->x >= pen->end)
        return;
    for (text = printable(pen->screen, text); *text; text += length) {
        int width = next_character(pen->screen, text, &length);

        if (pen->x + abs(width) > pen->end) {
            pen_fill(pen, style);
            return;
        }
        if (width > 0)
            put(pen, style, text, length, width);
        else if (width < 0)
            put(pen, style, "?", 1, 1);
        else if (pen->x > start)
            combine(pen, text, length);
    }
}

void pen_write_part(struct pen *pen, struct style style, const char *text, size_t length)
{
    SCOPED_FREE char *part = pen->x < pen->end ? xasprintf("%.*s", (int)length, text) : NULL;

    if (part)
        pen_write(pen, style, part);
}

void pen_printf(struct pen *pen, struct style style, const char *format, ...)
{
    SCOPED_BUFFER(text);
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    pen_write(pen, style, buffer_string(&text));
}

void pen_fill(struct pen *pen, struct style style)
{
    while (pen->x < pen->end)
        put(pen, style, " ", 1, 1);
}

int screen_text_width(struct screen *screen, const char *text)
{
    int width = 0;
    size_t length;

    for (text = printable(screen, text); *text; text += length)
        width += abs(next_character(screen, text, &length));
    return width;
}
