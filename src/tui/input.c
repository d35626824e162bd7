#include "tui/input.h"

#include <stdint.h>

enum {
    PARAMETER_COUNT = 3,
    PARAMETER_LIMIT = 100000,
    BUTTON_MASK = 3,
    BUTTON_MOVED = 32,
    BUTTON_WHEEL = 64,
};

static struct input mouse_event(int button, int column, int row, bool is_press)
{
    static const int PRESSES[] = {MOUSE_CLICK, KEY_NONE, MOUSE_RIGHT_CLICK, KEY_NONE};
    static const int WHEELS[] = {MOUSE_WHEEL_UP, MOUSE_WHEEL_DOWN, KEY_NONE, KEY_NONE};
    struct input input = {.x = column - 1, .y = row - 1};

    if (button & BUTTON_WHEEL)
        input.key = WHEELS[button & BUTTON_MASK];
    else if (button & BUTTON_MOVED)
        input.key = MOUSE_MOVE;
    else if (is_press)
        input.key = PRESSES[button & BUTTON_MASK];
    return input;
}

static int named_key(char last, int number)
{
    static const int NUMBERED[] = {[1] = KEY_HOME,      [4] = KEY_END,  [5] = KEY_PAGE_UP,
                                   [6] = KEY_PAGE_DOWN, [7] = KEY_HOME, [8] = KEY_END};

    if (last >= 'A' && last <= 'D')
        return KEY_UP + (last - 'A');
    if (last == 'H' || last == 'F')
        return last == 'H' ? KEY_HOME : KEY_END;
    return last == '~' && number <= 8 ? NUMBERED[number] : KEY_NONE;
}

/* After "ESC [" or "ESC O". */
static size_t parse_sequence(const char *bytes, size_t size, struct input *input)
{
    int numbers[PARAMETER_COUNT] = {0};
    size_t count = 0;

    /* Terminals without the SGR form send "ESC [ M" and three raw bytes. */
    if (size > 2 && bytes[1] == '[' && bytes[2] == 'M') {
        if (size < 6)
            return 0;
        *input = mouse_event((uint8_t)bytes[3] - ' ', (uint8_t)bytes[4] - ' ',
                             (uint8_t)bytes[5] - ' ', true);
        return 6;
    }
    for (size_t at = 2; at < size; at++) {
        char byte = bytes[at];

        if (byte >= '@' || byte < ' ') {
            *input = bytes[2] == '<' ? mouse_event(numbers[0], numbers[1], numbers[2], byte == 'M')
                                     : (struct input){.key = named_key(byte, numbers[0])};
            return at + (byte != KEY_ESCAPE);
        }
        count += byte == ';';
        if (byte >= '0' && byte <= '9' && count < PARAMETER_COUNT &&
            numbers[count] < PARAMETER_LIMIT)
            numbers[count] = numbers[count] * 10 + (byte - '0');
    }
    return 0;
}

size_t input_parse(const char *bytes, size_t size, bool is_all, struct input *input)
{
    *input = (struct input){.key = (uint8_t)bytes[0]};
    if (input->key == '\n')
        input->key = KEY_ENTER;
    if (input->key == '\b')
        input->key = KEY_BACKSPACE;
    if (input->key != KEY_ESCAPE)
        return 1;
    if (size == 1)
        return is_all;
    if (bytes[1] != '[' && bytes[1] != 'O')
        return 1;

    size_t taken = parse_sequence(bytes, size, input);

    if (taken || !is_all)
        return taken;
    input->key = KEY_NONE;
    return size;
}

int key_as_motion(int key)
{
    switch (key) {
    case 'h':
        return KEY_LEFT;
    case 'j':
        return KEY_DOWN;
    case 'k':
        return KEY_UP;
    case 'l':
        return KEY_RIGHT;
    case 'g':
        return KEY_HOME;
    case 'G':
        return KEY_END;
    default:
        return key;
    }
}
