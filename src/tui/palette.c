#include "tui/palette.h"

#include "base/hash.h"

/* The nearest level of the 256-colour cube, whose levels are 0, 95, 135, 175, 215 and 255. */
static unsigned cube_level(unsigned value)
{
    if (value < 115)
        return value >= 48;
    return (value - 35) / 40;
}

static void append_colour(struct buffer *out, colour value, unsigned base, enum colour_depth depth)
{
    unsigned red = value >> 16 & 0xff;
    unsigned green = value >> 8 & 0xff;
    unsigned blue = value & 0xff;

    if (!value || depth == COLOURS_NONE)
        return;
    if (depth == COLOURS_16)
        buffer_printf(out, ";%u", base + (value >> 24) - 1);
    else if (depth == COLOURS_256)
        buffer_printf(out, ";%u;5;%u", base + 8,
                      16 + 36 * cube_level(red) + 6 * cube_level(green) + cube_level(blue));
    else
        buffer_printf(out, ";%u;2;%u;%u;%u", base + 8, red, green, blue);
}

void style_append(struct buffer *out, struct style style, enum colour_depth depth)
{
    buffer_append_string(out, "\033[0");
    buffer_append_string(out, style.attributes & BOLD ? ";1" : "");
    buffer_append_string(out, style.attributes & DIM ? ";2" : "");
    buffer_append_string(out, style.attributes & UNDERLINED ? ";4" : "");
    buffer_append_string(out, style.attributes & REVERSED ? ";7" : "");
    append_colour(out, style.text, 30, depth);
    append_colour(out, style.fill, 40, depth);
    buffer_append_byte(out, 'm');
}

colour heat_colour(uint64_t weight, uint64_t peak)
{
    double share = peak ? (double)weight / (double)peak : 0;

    if (share < 0.25)
        return GREEN;
    return share <= 0.66 ? AMBER : RED;
}

colour object_colour(size_t index)
{
    static const colour COLOURS[OBJECT_COLOUR_COUNT] = {
        BLUE, GREEN, AMBER, TEAL, RED, COLOUR(BASIC_WHITE, 0x808080),
    };

    return COLOURS[index % COUNT_OF(COLOURS)];
}

colour block_fill(const char *name, enum label_style style)
{
    uint64_t hash = hash_bytes(name, strlen(name), 0);
    uint32_t shade = hash % 96;
    uint32_t tint = (hash >> 32) % 40;

    switch (style) {
    case LABEL_THREAD:
        return COLOUR(BASIC_WHITE, 0xbcbcbc);
    case LABEL_CUT:
        return COLOUR(BASIC_WHITE, 0x949494);
    case LABEL_SLEEP:
        return COLOUR(BASIC_BLUE, 0x87b4fa);
    case LABEL_IO_WAIT:
        return COLOUR(BASIC_CYAN, 0x2fa8a0);
    case LABEL_CPU_WAIT:
        return COLOUR(BASIC_WHITE, 0xd7dcf5);
    case LABEL_KERNEL:
        return COLOUR(BASIC_MAGENTA, (170 + shade / 2) << 16 | (135 + tint) << 8 | 250);
    case LABEL_GENERATED:
        return COLOUR(BASIC_GREEN, (110 + shade / 2) << 16 | (190 + tint) << 8 | 110);
    default:
        return COLOUR(shade < 32 ? BASIC_RED : BASIC_YELLOW,
                      250U << 16 | (115 + shade) << 8 | (50 + tint));
    }
}
