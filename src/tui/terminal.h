/* Takes over the terminal, and gives it back: on leaving, on Ctrl-Z, and after a crash. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

enum colour_depth {
    COLOURS_NONE,
    COLOURS_16,
    COLOURS_256,
    COLOURS_TRUE,
};

struct terminal {
    int input_fd;
    int signal_fd;
    int width;
    int height;
    enum colour_depth depth;
    bool is_utf8;
};

/* Whether standard output is a terminal that can be drawn on, with a keyboard to go with it. */
bool terminal_is_available(void);

/* Call it before starting threads. Only one can be open. */
struct error *terminal_open(struct terminal *terminal) MUST_CHECK;
void terminal_close(struct terminal *terminal);

/* Deals with what made `signal_fd` readable, after which the whole screen needs drawing. Returns
 * false when we are to quit. */
bool terminal_handle_signals(struct terminal *terminal);

/* Asks the terminal to put `text` on the clipboard, by OSC 52. */
void terminal_copy(const char *text);
