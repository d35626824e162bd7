/* Turns the bytes that a terminal sends into keys and mouse events. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Ordinary bytes stand for themselves. */
enum key {
    KEY_NONE = 0,
    KEY_CLEAR_LINE = 0x15,
    KEY_ENTER = '\r',
    KEY_ESCAPE = 0x1b,
    KEY_BACKSPACE = 0x7f,
    KEY_UP = 0x100,
    KEY_DOWN,
    KEY_RIGHT,
    KEY_LEFT,
    KEY_HOME,
    KEY_END,
    KEY_PAGE_UP,
    KEY_PAGE_DOWN,
    MOUSE_CLICK,
    MOUSE_RIGHT_CLICK,
    MOUSE_MOVE,
    MOUSE_WHEEL_UP,
    MOUSE_WHEEL_DOWN,
};

struct input {
    int key;
    int x; /* of the mouse, from 0 */
    int y;
};

/* Reads one event from the start of `bytes`, and returns how many it took. Returns 0 if they may be
 * the start of a longer one, unless `is_all` says that no more are coming. */
size_t input_parse(const char *bytes, size_t size, bool is_all, struct input *input);

/* The arrow, Home or End that one of vi's letters stands for; any other key as it is. */
int key_as_motion(int key);
