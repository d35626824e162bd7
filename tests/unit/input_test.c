/* Keys and mouse events, against the sequences in xterm's documentation. */
#include "report_support.h"

#include "tui/input.h"

static const struct {
    const char *bytes;
    struct input expected;
} EVENTS[] = {
    {"q", {.key = 'q'}},
    {"\n", {.key = KEY_ENTER}},
    {"\b", {.key = KEY_BACKSPACE}},
    {"\033[A", {.key = KEY_UP}},
    {"\033OB", {.key = KEY_DOWN}},
    {"\033[1;5C", {.key = KEY_RIGHT}},
    {"\033[D", {.key = KEY_LEFT}},
    {"\033[H", {.key = KEY_HOME}},
    {"\033[4~", {.key = KEY_END}},
    {"\033[5~", {.key = KEY_PAGE_UP}},
    {"\033[6~", {.key = KEY_PAGE_DOWN}},
    {"\033[24~", {.key = KEY_NONE}},
    {"\033[99999999999999999999~", {.key = KEY_NONE}},
    {"\033[<0;1;1M", {MOUSE_CLICK, 0, 0}},
    {"\033[<0;1;1m", {KEY_NONE, 0, 0}},
    {"\033[<2;300;70M", {MOUSE_RIGHT_CLICK, 299, 69}},
    {"\033[<35;8;9M", {MOUSE_MOVE, 7, 8}},
    {"\033[<64;2;3M", {MOUSE_WHEEL_UP, 1, 2}},
    {"\033[<65;2;3M", {MOUSE_WHEEL_DOWN, 1, 2}},
    {"\033[M *+", {MOUSE_CLICK, 9, 10}},
};

static void an_event_takes_its_own_bytes_and_no_more(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(EVENTS); i++) {
        SCOPED_FREE char *bytes = xasprintf("%sj", EVENTS[i].bytes);
        struct input input;

        assert_int_equal(input_parse(bytes, strlen(bytes), false, &input), strlen(bytes) - 1);
        assert_memory_equal(&input, &EVENTS[i].expected, sizeof(input));
    }
}

static void part_of_a_sequence_waits_for_the_rest_and_is_never_typed(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(EVENTS); i++) {
        for (size_t size = 1; size < strlen(EVENTS[i].bytes); size++) {
            struct input input;

            assert_int_equal(input_parse(EVENTS[i].bytes, size, false, &input), 0);
            assert_int_equal(input_parse(EVENTS[i].bytes, size, true, &input), size);
            assert_int_equal(input.key, size == 1 ? KEY_ESCAPE : KEY_NONE);
        }
    }
}

static void any_bytes_are_consumed(void **state)
{
    static const char ALPHABET[] = "\033\033\033[[O<;09Mm~A\xff";
    uint64_t seed = 1;

    (void)state;
    for (int round = 0; round < 20000; round++) {
        size_t size = 1 + next_random(&seed) % 12;
        SCOPED_FREE char *bytes = xcalloc(size, 1);
        struct input input;

        for (size_t i = 0; i < size; i++)
            bytes[i] = ALPHABET[next_random(&seed) % sizeof(ALPHABET)];
        assert_in_range(input_parse(bytes, size, true, &input), 1, size);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_event_takes_its_own_bytes_and_no_more),
        cmocka_unit_test(part_of_a_sequence_waits_for_the_rest_and_is_never_typed),
        cmocka_unit_test(any_bytes_are_consumed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
