#include "lang/format_string.h"
#include "printer_support.h"

#include <jansson.h>
#include <stdio.h>
#include <sys/socket.h>

static const char *run(struct rig *rig, struct action action, const void *payload)
{
    rig->action = action;

    struct printer *printer = fresh_printer(rig);

    printer_event(printer, &rig->action, payload);
    printer_free(printer);
    return buffer_string(&rig->out);
}

static const char *formatted(struct rig *rig, const char *format, const struct type *type,
                             const void *value)
{
    struct action action = {ACTION_PRINTF, .text = format, .payload = TUPLE(rig, {.type = type})};

    return run(rig, action, value);
}

static const char *as_json(struct rig *rig, const struct type *type, const void *value)
{
    static const char opening[] = "{\"type\": \"value\", \"data\": ";

    rig->options.format = OUTPUT_JSON;
    run(rig, (struct action){ACTION_PRINT, .payload = TUPLE(rig, {.type = type})}, value);
    rig->options.format = OUTPUT_TEXT;
    assert_memory_equal(rig->out.data, opening, strlen(opening));
    rig->out.size -= strlen("}\n");
    return buffer_string(&rig->out) + strlen(opening);
}

static void assert_like_c(struct rig *rig, const char *format, int64_t number)
{
    char expected[64];

    if (strchr(format, 'l'))
        snprintf(expected, sizeof(expected), format, (long long)number);
    else
        snprintf(expected, sizeof(expected), format, (int)number);
    assert_string_equal(formatted(rig, format, type_integer(8, true), &number), expected);
}

static void integers_are_formatted_as_the_c_library_does(void **state)
{
    static const char *const flags[] = {"", "-", "+", " ", "#", "0", "-0", "+0", "#0", "0- "};
    static const char *const sizes[] = {"", "1", "7", "24", ".0", ".3", "9.5"};
    static const char *const lengths[] = {"", "hh", "h", "ll"};
    static const int64_t numbers[] = {0, 8, -42, 200, 70000, 1LL << 40, INT64_MIN, INT64_MAX};
    char format[32];

    for (size_t f = 0; f < COUNT_OF(flags); f++)
        for (size_t s = 0; s < COUNT_OF(sizes); s++)
            for (size_t l = 0; l < COUNT_OF(lengths); l++)
                for (const char *letter = "duoxX"; *letter; letter++) {
                    snprintf(format, sizeof(format), "<%%%s%s%s%c>", flags[f], sizes[s], lengths[l],
                             *letter);
                    for (size_t n = 0; n < COUNT_OF(numbers); n++)
                        assert_like_c(*state, format, numbers[n]);
                }
}

static void a_narrow_integer_is_widened_by_its_own_sign(void **state)
{
    int32_t minus_one = -1;

    assert_string_equal(formatted(*state, "%x", type_integer(1, true), &minus_one), "ffffffff");
    assert_string_equal(formatted(*state, "%d", type_integer(2, false), &minus_one), "65535");
    assert_string_equal(formatted(*state, "%ld", type_integer(4, false), &minus_one), "4294967295");
    assert_string_equal(formatted(*state, "%lu", type_integer(4, true), &minus_one),
                        "18446744073709551615");
}

static void pointers_characters_and_allocation_flags_have_their_own_forms(void **state)
{
    const struct type *word = type_integer(8, false);

    assert_string_equal(formatted(*state, "%p", word, &(uint64_t){1ULL << 36}), "0x1000000000");
    assert_string_equal(formatted(*state, "%p", word, &(uint64_t){0}), "0");
    assert_string_equal(formatted(*state, "%3c", word, &(uint64_t){'A'}), "  A");
    assert_string_equal(formatted(*state, "%gr", word, &(uint64_t){0x80000dc0}),
                        "GFP_KERNEL|__GFP_ZERO|0x80000000");
}

static void strings_are_cut_padded_and_marked_when_full(void **state)
{
    struct rig *rig = *state;
    struct type *string = type_variant(&rig->arena, type_string(&rig->arena, 6));

    assert_string_equal(formatted(rig, "%.3s", string, "abcde"), "abc");
    assert_string_equal(formatted(rig, "%-7.2s|", string, "abcde"), "ab     |");
    assert_string_equal(formatted(rig, "%7s", string, "abcde"), "  abcde");
    assert_string_equal(formatted(rig, "%s", string, "abcdefgh"), "abcdef..");
    string->is_raw = true;
    assert_string_equal(formatted(rig, "%s", string, "abcdefgh"), "abcdef");
}

static void a_buffer_never_reads_past_its_capacity(void **state)
{
    struct rig *rig = *state;
    const struct type *type = type_buffer(&rig->arena, 3);
    struct {
        uint32_t length;
        char bytes[4];
    } value = {UINT32_MAX, "a\n\xffZ"};

    assert_string_equal(formatted(rig, "%r", type, &value), "a\\x0a\\xff");
    assert_string_equal(formatted(rig, "%rx", type, &value), "\\x61\\x0a\\xff");
    assert_string_equal(formatted(rig, "%rh", type, &value), "61 0a ff");
    assert_string_equal(as_json(rig, type, &value), "[97,10,-1]");
}

static void a_struct_shows_its_bitfields_arrays_and_enums(void **state)
{
    static const struct enumerator names[] = {{"DOWN", (uint64_t)-2}};
    struct rig *rig = *state;
    const struct type *byte = type_integer(1, false);
    struct type *state_type = type_variant(&rig->arena, type_integer(1, true));
    struct field fields[] = {
        {"low", byte, 0, 0, 3},
        {"wide", type_integer(4, false), 0, 3, 10},
        {"grid", type_array(&rig->arena, type_array(&rig->arena, byte, 2), 2), 2, 0, 0},
        {"state", state_type, 6, 0, 0},
        {"up", type_simple(TYPE_BOOL), 7, 0, 0},
    };
    struct members members = {.fields = fields, .count = COUNT_OF(fields)};
    struct type type = {.kind = TYPE_STRUCT, .size = 8, .alignment = 1, .members = &members};
    const uint8_t value[] = {0x0d, 0xf0, 1, 2, 3, 4, 0xfe, 1};

    state_type->enumerators = names;
    state_type->enumerator_count = 1;
    assert_string_equal(
        formatted(rig, "%s", &type, value),
        "{ .low = 5, .wide = 513, .grid = [[1,2],[3,4]], .state = DOWN, .up = true }");
    assert_string_equal(
        as_json(rig, &type, value),
        "{\"low\": 5, \"wide\": 513, \"grid\": [[1,2],[3,4]], \"state\": -2, \"up\": true}");
    assert_string_equal(formatted(rig, "%s", state_type, "\7"), "7");
}

static void addresses_users_and_times_are_spelled_out(void **state)
{
    struct {
        uint64_t family;
        uint8_t address[16];
    } inet = {AF_INET6, {0xfe, 0x80, [15] = 1}};
    struct timestamp_value time = {0, CLOCK_KIND_TAI, 1000000000001002003};

    assert_string_equal(formatted(*state, "%s", type_simple(TYPE_INET), &inet), "fe80::1");
    inet.family = AF_INET;
    assert_string_equal(formatted(*state, "%s", type_simple(TYPE_INET), &inet), "254.128.0.0");
    assert_string_equal(formatted(*state, "%s", type_simple(TYPE_MAC_ADDRESS), inet.address),
                        "FE:80:00:00:00:00");
    assert_string_equal(formatted(*state, "%s", type_simple(TYPE_USERNAME), &(uint64_t){0}),
                        "root");
    assert_string_equal(formatted(*state, "%s", type_simple(TYPE_TIMESTAMP), &time),
                        "2001-09-09 01:46:40.001002 001 001002003 %f");
    time.format = 1;
    assert_string_equal(formatted(*state, "%s", type_simple(TYPE_TIMESTAMP), &time), "(?)");
}

static void json_is_valid_whatever_a_string_holds(void **state)
{
    struct rig *rig = *state;
    const struct type *type = type_string(&rig->arena, 8);

    for (unsigned first = 1; first < 256; first++)
        for (unsigned second = 0; second < 256; second += 13) {
            const uint8_t text[8] = {first, second, 0xa0, first};
            json_t *parsed = json_loads(as_json(rig, type, text), JSON_DECODE_ANY, NULL);

            assert_true(json_is_string(parsed));
            json_decref(parsed);
        }
    assert_string_equal(as_json(rig, type, "é\"\n\1\xff\0"), "\"é\\\"\\n\\u0001\\\\xff\"");
}

static void json_quotes_the_integers_that_a_double_would_round(void **state)
{
    const struct type *word = type_integer(8, false);

    assert_string_equal(as_json(*state, word, &(uint64_t){1ULL << 60}), "1152921504606846976");
    assert_string_equal(as_json(*state, word, &(uint64_t){(1ULL << 53) + 1}),
                        "\"9007199254740993\"");
}

static void only_the_script_itself_can_drive_a_terminal(void **state)
{
    struct rig *rig = *state;
    struct type *string = type_variant(&rig->arena, type_string(&rig->arena, 8));

    rig->options.escapes_controls = true;
    assert_string_equal(formatted(rig, "\033[1m%s", string, "\033\r\x9b\té\n"),
                        "\033[1m\\x1b\\x0d\\x9b\té\n");
    assert_string_equal(formatted(rig, "%c", type_integer(1, false), "\033"), "\\x1b");
    assert_string_equal(formatted(rig, "%s", type_simple(TYPE_USYM), &(struct usym_value){7, 0}),
                        "user\\x1b7");
    string->is_literal = true;
    assert_string_equal(formatted(rig, "%s", string, "\033[31m\0\0"), "\033[31m");
}

static void a_join_stops_at_its_count_or_its_capacity(void **state)
{
    struct rig *rig = *state;
    const struct type *strings = type_array(&rig->arena, type_string(&rig->arena, 4), 2);
    struct action action = {ACTION_JOIN, .text = "+",
                            .payload =
                                TUPLE(rig, {.type = type_integer(8, false)}, {.type = strings})};
    struct {
        uint64_t count;
        char strings[2][4];
    } payload = {1, {"ab", "cd"}};

    assert_string_equal(run(rig, action, &payload), "ab\n");
    payload.count = UINT64_MAX;
    assert_string_equal(run(rig, action, &payload), "ab+cd\n");
}

static void a_helper_error_points_at_the_script(void **state)
{
    struct rig *rig = *state;
    const struct source source = {"a.bt", "x\n  call()\n", 11};
    struct action action = {ACTION_HELPER_ERROR, {&source, 4, 10, NULL}, .text = "probe_read_user"};

    assert_string_equal(run(rig, action, &(int64_t){-14}), "");
    assert_string_equal(buffer_string(&rig->errors),
                        "a.bt:2:3-9: WARNING: Bad address\n"
                        "Additional Info - helper: probe_read_user, retcode: -14\n"
                        "  call()\n"
                        "  ~~~~~~\n");
    rig->options.format = OUTPUT_JSON;
    assert_string_equal(run(rig, action, &(int64_t){-14}),
                        "{\"type\": \"helper_error\", \"msg\": \"Bad address\", \"helper\": "
                        "\"probe_read_user\", \"retcode\": -14, \"filename\": \"a.bt\", "
                        "\"line\": 2, \"col\": 3}\n");
    rig->options.hides_warnings = true;
    assert_string_equal(run(rig, action, &(int64_t){-14}), "");
}

static void a_test_report_shows_only_the_output_of_failures(void **state)
{
    const struct test_outcome tests[] = {{"good", true, "hidden\n", 12},
                                         {"bad", false, "\nshown", 3400}};
    struct rig *rig = *state;
    struct printer *printer = fresh_printer(rig);

    printer_tests(printer, tests, COUNT_OF(tests));
    printer_free(printer);
    assert_string_equal(buffer_string(&rig->out), "[==========] Running 2 tests.\n"
                                                  "[ RUN      ] good\n"
                                                  "[       OK ] good (12 ns)\n"
                                                  "[ RUN      ] bad\n"
                                                  "shown\n"
                                                  "[  FAILED  ] bad (3 μs)\n"
                                                  "[==========] 2 tests ran.\n"
                                                  "[  PASSED  ] 1 test.\n"
                                                  "[  FAILED  ] 1 test, listed below:\n"
                                                  "[  FAILED  ] bad\n");
}

static void a_percent_that_starts_no_specifier_is_text(void **state)
{
    struct rig *rig = *state;
    struct format_string format;

    assert_null(format_string_parse(&rig->arena, "%y %%%-6lld 100%", &format));
    assert_int_equal(format.argument_count, 1);
    assert_string_equal(format.pieces[0].text, "%y %");
    assert_string_equal(format.pieces[0].specifier, "%-6lld");
    assert_string_equal(format.pieces[1].text, " 100%");
}

static void floats_and_huge_widths_are_refused(void **state)
{
    static const char *const formats[] = {"%f", "%g", "%n", "%65537d", "%.99999999999999999999s"};
    struct rig *rig = *state;
    struct format_string format;

    for (size_t i = 0; i < COUNT_OF(formats); i++)
        assert_true(failed(format_string_parse(&rig->arena, formats[i], &format)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(integers_are_formatted_as_the_c_library_does),
        RIG_TEST(a_narrow_integer_is_widened_by_its_own_sign),
        RIG_TEST(pointers_characters_and_allocation_flags_have_their_own_forms),
        RIG_TEST(strings_are_cut_padded_and_marked_when_full),
        RIG_TEST(a_buffer_never_reads_past_its_capacity),
        RIG_TEST(a_struct_shows_its_bitfields_arrays_and_enums),
        RIG_TEST(addresses_users_and_times_are_spelled_out),
        RIG_TEST(json_is_valid_whatever_a_string_holds),
        RIG_TEST(json_quotes_the_integers_that_a_double_would_round),
        RIG_TEST(only_the_script_itself_can_drive_a_terminal),
        RIG_TEST(a_join_stops_at_its_count_or_its_capacity),
        RIG_TEST(a_helper_error_points_at_the_script),
        RIG_TEST(a_test_report_shows_only_the_output_of_failures),
        RIG_TEST(a_percent_that_starts_no_specifier_is_text),
        RIG_TEST(floats_and_huge_widths_are_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
