/* Colours, each chosen for every depth of terminal. Text colours are middle tones that read on dark
 * and on light backgrounds; plain text keeps the terminal's own. */
#pragma once

#include "base/buffer.h"
#include "profile/call_tree.h"
#include "tui/terminal.h"

/* 0 is the terminal's own. Else 24 bits of RGB, and above them 1 + the nearest of the basic 8. */
typedef uint32_t colour;

enum basic_colour {
    BASIC_BLACK,
    BASIC_RED,
    BASIC_GREEN,
    BASIC_YELLOW,
    BASIC_BLUE,
    BASIC_MAGENTA,
    BASIC_CYAN,
    BASIC_WHITE,
};

#define COLOUR(basic, rgb) ((colour)((basic) + 1) << 24 | (rgb))

#define INK COLOUR(BASIC_BLACK, 0x000000)
#define GREEN COLOUR(BASIC_GREEN, 0x2e9e44)
#define AMBER COLOUR(BASIC_YELLOW, 0xc07f00)
#define RED COLOUR(BASIC_RED, 0xe5383b)
#define PURPLE COLOUR(BASIC_MAGENTA, 0xa259e6)
#define BLUE COLOUR(BASIC_BLUE, 0x3a86e8)
#define TEAL COLOUR(BASIC_CYAN, 0x0f9b9b)
#define MATCH_FILL COLOUR(BASIC_CYAN, 0x5fd7ff)

enum attribute {
    BOLD = 1,
    DIM = 2,
    UNDERLINED = 4,
    REVERSED = 8,
};

struct style {
    colour text;
    colour fill;
    uint32_t attributes;
};

#define PLAIN ((struct style){0})
#define STYLE(text_colour, its_attributes) ((struct style){(text_colour), 0, (its_attributes)})

/* Appends the escape sequence that sets exactly this style. */
void style_append(struct buffer *out, struct style style, enum colour_depth depth);

/* Green below a quarter of the peak, amber up to two thirds, and red above. */
colour heat_colour(uint64_t weight, uint64_t peak);
enum {
    OBJECT_COLOUR_COUNT = 6
};
/* Never purple, which is the kernel's. */
colour object_colour(size_t index);
/* The same name always has the same fill: warm for programs, purple for the kernel. */
colour block_fill(const char *name, enum label_style style);
