#include "printer_support.h"

/* A snapshot written as words: each entry's key, and then its value on each CPU. */
struct words {
    const uint64_t *items;
    size_t size;
    uint32_t cpus;
    uint64_t top;
    uint64_t divisor;
};

#define WORDS(...) .items = (uint64_t[]){__VA_ARGS__}, .size = sizeof((uint64_t[]){__VA_ARGS__})

static const char *print(struct rig *rig, const struct script_map *map, struct words words)
{
    struct printer *printer = fresh_printer(rig);
    struct map_snapshot snapshot = {.copies = words.cpus ? words.cpus : 1};

    buffer_append(&snapshot.entries, words.items, words.size);
    snapshot.count = words.size / (map->key_size + snapshot.copies * map->value_size);
    printer_map(printer, map, &snapshot, words.top, words.divisor);
    buffer_deinit(&snapshot.entries);
    printer_free(printer);
    return buffer_string(&rig->out);
}

static struct script_map keyed(struct rig *rig, enum type_kind kind, uint32_t bucket_count)
{
    struct type *value = type_variant(&rig->arena, type_simple(kind));

    value->is_signed = kind != TYPE_COUNT;
    return (struct script_map){.name = "@m",
                               .key = type_integer(8, true),
                               .value = value,
                               .bucket_count = bucket_count,
                               .key_size = bucket_count ? 16 : 8,
                               .value_size = value->size};
}

static void counts_are_summed_over_cpus_and_ties_follow_their_keys(void **state)
{
    struct script_map map = keyed(*state, TYPE_COUNT, 0);
    struct words words = {WORDS(1, 4, 5, 7, 2, 0, -3, 1, 1), .cpus = 2};

    assert_string_equal(print(*state, &map, words), "@m[-3]: 2\n@m[7]: 2\n@m[1]: 9\n");
    words.top = 1;
    words.divisor = 2;
    assert_string_equal(print(*state, &map, words), "@m[1]: 4\n");
}

static void idle_cpus_add_no_zeros(void **state)
{
    struct words words = {WORDS(1, 0, 0, -5, 1, 0, 0, 2, 7, 1, 0, 0, 10, 1), .cpus = 3};
    struct script_map map = keyed(*state, TYPE_MAX, 0);

    assert_string_equal(print(*state, &map, words), "@m[1]: -5\n@m[2]: 10\n");
    map = keyed(*state, TYPE_MIN, 0);
    assert_string_equal(print(*state, &map, words), "@m[1]: -5\n@m[2]: 7\n");
    map = keyed(*state, TYPE_STATS, 0);
    assert_string_equal(print(*state, &map, words),
                        "@m[1]: { .count = 1, .average = -5, .total = -5 }\n"
                        "@m[2]: { .count = 2, .average = 8, .total = 17 }\n");
}

static void the_top_of_narrow_values_is_the_largest(void **state)
{
    static const int8_t entries[] = {1, 100, 2, -100, 3, 7, 4, 101};
    const struct type *byte = type_integer(1, true);
    struct script_map map = {
        .name = "@", .key = byte, .value = byte, .key_size = 1, .value_size = 1};
    uint64_t word;

    memcpy(&word, entries, sizeof(word));
    assert_string_equal(print(*state, &map, (struct words){WORDS(word), .top = 2}),
                        "@[1]: 100\n@[4]: 101\n");
}

static void a_scalar_appears_once_some_cpu_has_written_it(void **state)
{
    struct script_map map = {
        .name = "@", .value = type_simple(TYPE_COUNT), .key_size = 8, .value_size = 16};

    assert_string_equal(print(*state, &map, (struct words){WORDS(0, 0, 0, 0, 0), .cpus = 2}), "");
    assert_string_equal(print(*state, &map, (struct words){WORDS(0, 0, 0, 0, 1), .cpus = 2}),
                        "@: 0\n");
}

static void a_histogram_fills_its_gaps_and_scales_its_labels(void **state)
{
    struct rig *rig = *state;
    struct script_map map = keyed(rig, TYPE_HIST, 66);
    struct words words = {WORDS(5, 12, 1, 5, 10, 4, 5, 999, 1, 5, 3, 0)};

    assert_string_equal(
        print(rig, &map, words),
        "@m[5]:\n"
        "[256, 512)             4 |@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@|\n"
        "[512, 1K)              0 |                                                    |\n"
        "[1K, 2K)               1 |@@@@@@@@@@@@@                                       |\n\n");
    rig->options.format = OUTPUT_JSON;
    assert_string_equal(print(rig, &map, (struct words){WORDS(5, 0, 2, 5, 1, 3)}),
                        "{\"type\": \"hist\", \"data\": {\"@m\": {\"5\": [{\"max\": -1, \"count\": "
                        "2},{\"min\": 0, \"max\": 0, \"count\": 3}]}}}\n");
}

static void a_series_keeps_the_newest_turn_of_each_bucket(void **state)
{
    struct rig *rig = *state;
    struct script_map map = keyed(rig, TYPE_TSERIES, 2);
    struct words words = {WORDS(1, 0, 50, 1, 2, 7, 1, 4, 1, 1, 1, 1, 5, 2, 1, 5), .cpus = 2};

    map.interval = 1000000000;
    map.aggregation = SERIES_SUM;
    rig->options.format = OUTPUT_JSON;
    assert_string_equal(print(rig, &map, words),
                        "{\"type\": \"tseries\", \"data\": {\"@m\": {\"1\": ["
                        "{\"interval_start\":\"1970-01-01 00:00:04.000000000\",\"value\":7},"
                        "{\"interval_start\":\"1970-01-01 00:00:05.000000000\",\"value\":3}]}}}\n");
}

static void a_series_marks_zero_and_the_intervals_it_lacks(void **state)
{
    struct script_map map = keyed(*state, TYPE_TSERIES, 3);

    map.interval = 100000000;
    assert_string_equal(print(*state, &map, (struct words){WORDS(1, 1, -5, 1, 1, 1, 0, 5, 1, 3)}),
                        "@m[1]:\n"
                        "             -5                                                  5\n"
                        "hh:mm:ss.ms  |___________________________________________________|\n"
                        "00:00:00.100 *                         .                         | -5\n"
                        "00:00:00.200 |                         .                         | -\n"
                        "00:00:00.300 |                         .                         * 5\n"
                        "             v___________________________________________________v\n"
                        "             -5                                                  5\n\n");
}

static void one_stack_under_two_ids_is_one_key(void **state)
{
    struct script_map map = keyed(*state, TYPE_COUNT, 0);

    map.key = type_simple(TYPE_KSTACK);
    assert_string_equal(print(*state, &map, (struct words){WORDS(0x102, 3, 0, 1, 0x202, 4)}),
                        "@m[\n]: 1\n@m[\n        leaf+1\n        middle+2\n]: 7\n");
}

static void folded_lines_run_from_the_name_through_user_code_to_the_kernel(void **state)
{
    struct rig *rig = *state;
    struct script_map map = keyed(rig, TYPE_COUNT, 0);
    uint64_t name;

    memcpy(&name, "a;b\n\0\0\0", sizeof(name));
    map.key = TUPLE(rig, {.type = type_simple(TYPE_KSTACK)}, {.type = type_string(&rig->arena, 8)},
                    {.type = type_simple(TYPE_USTACK)}, {.type = type_integer(8, false)});
    map.key_size = 32;
    rig->options.format = OUTPUT_FOLDED;
    assert_string_equal(
        print(rig, &map,
              (struct words){WORDS(2, name, 2, 9, 1, 6, name, 2, 9, 2, 0, name, 3, 9, 5)}),
        "a:b\\x0a-9;[truncated];main;le:af 5\n"
        "a:b\\x0a-9;main;le:af;sys_read_[k];vfs_read_[k] 3\n");
    assert_int_equal(rig->errors.size, 0);
}

static void what_cannot_be_folded_goes_to_standard_error(void **state)
{
    struct rig *rig = *state;
    struct script_map map = keyed(rig, TYPE_SUM, 0);

    rig->options.format = OUTPUT_FOLDED;
    assert_string_equal(print(rig, &map, (struct words){WORDS(1, 2)}), "");
    assert_string_equal(buffer_string(&rig->errors), "@m[1]: 2\n");
    map.key = type_simple(TYPE_USTACK);
    assert_string_equal(print(rig, &map, (struct words){WORDS(0, -2)}), "");
    assert_string_equal(buffer_string(&rig->errors), "@m[\n]: -2\n");
    assert_string_equal(print(rig, &map, (struct words){WORDS(1, 2)}), "@m;le:af 2\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(counts_are_summed_over_cpus_and_ties_follow_their_keys),
        RIG_TEST(idle_cpus_add_no_zeros),
        RIG_TEST(the_top_of_narrow_values_is_the_largest),
        RIG_TEST(a_scalar_appears_once_some_cpu_has_written_it),
        RIG_TEST(a_histogram_fills_its_gaps_and_scales_its_labels),
        RIG_TEST(a_series_keeps_the_newest_turn_of_each_bucket),
        RIG_TEST(a_series_marks_zero_and_the_intervals_it_lacks),
        RIG_TEST(one_stack_under_two_ids_is_one_key),
        RIG_TEST(folded_lines_run_from_the_name_through_user_code_to_the_kernel),
        RIG_TEST(what_cannot_be_folded_goes_to_standard_error),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
