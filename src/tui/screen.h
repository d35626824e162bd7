/* A grid of cells that views draw on. Only the rows that changed are sent to the terminal.
 *
 * This is not curses because curses cannot attach a hyperlink to a cell. All text passes through
 * here, and none of it reaches the terminal as a control sequence. */
#pragma once

#include "base/vector.h"
#include "tui/palette.h"

struct cell {
    char text[10]; /* a character and what combines with it; empty after a wide one */
    uint16_t link; /* 1 + an index into the screen's links, or 0 */
    struct style style;
};

struct screen {
    const struct terminal *terminal;
    int width;
    int height;
    VECTOR(struct cell) cells;
    VECTOR(struct cell) shown; /* empty when the terminal's content is unknown */
    VECTOR(char *) links;
    VECTOR(char *) shown_links;
    struct buffer text;
};

void screen_deinit(struct screen *screen);
/* Starts a frame: blank, and of the terminal's size. */
void screen_begin(struct screen *screen);
void screen_forget(struct screen *screen);
void screen_flush(struct screen *screen);

/* Where the next text goes. What would pass `end` is cut. */
struct pen {
    struct screen *screen;
    int x;
    int y;
    int end;
    uint32_t attributes; /* added to every style; when REVERSED, colours are left out */
    uint16_t link;
};

struct pen pen_at(struct screen *screen, int x, int y);
/* A pen for the next `width` columns, which `pen` then steps over. */
struct pen pen_take(struct pen *pen, int width);
/* Takes `url`, which holds only printable ASCII, or is NULL to end the link. */
void pen_link(struct pen *pen, char *url);

void pen_write(struct pen *pen, struct style style, const char *text);
void pen_write_part(struct pen *pen, struct style style, const char *text, size_t length);
void pen_printf(struct pen *pen, struct style style, const char *format, ...) PRINTF_LIKE(3, 4);
/* Spaces, up to its end. */
void pen_fill(struct pen *pen, struct style style);

/* The columns that `pen_write` would take. */
int screen_text_width(struct screen *screen, const char *text);

static inline const char *glyph(const struct screen *screen, const char *utf8, const char *ascii)
{
    return screen->terminal->is_utf8 ? utf8 : ascii;
}
