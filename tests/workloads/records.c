/* Passes a struct that has every kind of member to `inspect`, and values of every class to
 * `weigh`. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TRACED __attribute__((noipa))

enum color {
    BLACK = -1,
    RED,
    GREEN = 5
};

struct point {
    int x, y;
};

struct __attribute__((packed)) wire {
    uint8_t tag;
    uint32_t length;
    uint64_t low : 3, wide : 60;
};

typedef struct record {
    char name[8];
    char code[4]; /* full, with no terminator */
    struct point corner;
    union {
        uint32_t word;
        uint8_t bytes[4];
    };
    unsigned ready : 1, level : 9;
    int delta : 5;
    bool is_open;
    enum color color;
    short grid[2][3];
    struct wire wire;
    struct point path[2];
    const char *note;
    struct record *next;
} record_t;

struct span {
    long first, last;
};

TRACED static int inspect(record_t *record, enum color color)
{
    return record->corner.x + color;
}

TRACED static long weigh(double scale, struct point point, struct span span, record_t copy,
                         short last)
{
    return (long)scale + point.x + span.last + copy.level + last;
}

int main(void)
{
    record_t second = {.name = "second", .level = 2};
    record_t first = {
        .name = "first",
        .code = {'a', 'b', 'c', 'd'},
        .corner = {3, -4},
        .word = 0x04030201,
        .ready = 1,
        .level = 300,
        .delta = -3,
        .is_open = true,
        .color = GREEN,
        .grid = {{1, 2, 3}, {4, 5, -6}},
        .wire = {7, 70000, 5, 0xfedcba987654321},
        .path = {{10, 11}, {12, 13}},
        .note = "hello",
        .next = &second,
    };

    inspect(&first, BLACK);
    weigh(0.5, first.corner, (struct span){20, 21}, first, -9);
    return 0;
}
