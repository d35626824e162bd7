#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/intern.h"
#include "base/map.h"
#include "base/reader.h"
#include "base/text.h"

#include <errno.h>
#include <setjmp.h>

#include <cmocka.h>

/* A seeded generator that shares nothing with the hashes under test. */
static uint32_t random_below(uint64_t *state, uint32_t limit)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*state >> 33) % limit;
}

enum {
    KEY_SHIFT = 40 /* keys differ only in their high bits, as addresses of mappings do */
};

/* In the model, zero stands for an absent key. */
static void assert_map_matches(const struct map *map, const uint64_t *model, size_t key_count)
{
    size_t present = 0, visited = 0;

    for (uint64_t key = 0; key < key_count; key++) {
        const struct map_entry *entry = map_find(map, key << KEY_SHIFT);

        assert_int_equal(entry != NULL, model[key] != 0);
        assert_int_equal(entry ? entry->number : 0, model[key]);
        present += model[key] != 0;
    }
    MAP_EACH (entry, map) {
        assert_int_equal(entry->number, model[entry->key >> KEY_SHIFT]);
        visited++;
    }
    assert_int_equal(visited, present);
    assert_int_equal(map->count, present);
}

static void map_agrees_with_an_array_under_random_changes(void **state)
{
    /* The small tables are nearly full, so that removals wrap around their end. */
    static const uint32_t key_counts[] = {3, 15, 31, 400};
    uint64_t seed = 1;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(key_counts); i++) {
        SCOPED_MAP(map);
        uint64_t model[400] = {0};

        for (uint64_t step = 1; step <= 3000; step++) {
            uint64_t key = random_below(&seed, key_counts[i]);

            if (random_below(&seed, 3) == 0) {
                map_remove(&map, key << KEY_SHIFT);
                model[key] = 0;
            } else {
                map_insert(&map, key << KEY_SHIFT)->number += step;
                model[key] += step;
            }
            assert_map_matches(&map, model, key_counts[i]);
        }
    }
}

static void map_never_finds_the_reserved_key(void **state)
{
    SCOPED_MAP(map);

    (void)state;
    assert_null(map_find(&map, MAP_NO_KEY));
    map_insert(&map, 0)->pointer = &map;
    map_remove(&map, MAP_NO_KEY);
    assert_null(map_find(&map, MAP_NO_KEY));
    assert_ptr_equal(map_get_pointer(&map, 0), &map);
    assert_int_equal(map.count, 1);
}

static void strings_are_numbered_by_first_appearance_and_never_move(void **state)
{
    CLEANUP(string_table_deinit) struct string_table table = {0};

    (void)state;
    assert_string_equal(string_table_text(&table, 0), "");

    const char *first = string_table_text(&table, string_table_intern(&table, "0"));

    for (unsigned i = 0; i < 10000; i++) {
        SCOPED_FREE char *text = xasprintf("%u", i % 5000);

        assert_int_equal(string_table_intern(&table, text), i % 5000 + 1);
        assert_string_equal(string_table_text(&table, i % 5000 + 1), text);
    }
    assert_int_equal(string_table_intern(&table, ""), 0);
    assert_ptr_equal(string_table_text(&table, 1), first);
}

static void rows_are_interned_by_their_key_alone(void **state)
{
    struct row {
        uint32_t key, payload;
    };
    SCOPED_VECTOR(struct row) rows = {0};
    CLEANUP(row_index_deinit) struct row_index index = {0};

    (void)state;
    VECTOR_PUSH(&rows, (struct row){.key = 0, .payload = 0});
    for (uint32_t i = 1; i < 3000; i++) {
        struct row row = {.key = i % 1000 * 7, .payload = i};
        uint32_t id = INTERN_ROW(&index, &rows, sizeof(row.key), &row);

        assert_int_equal(id, i % 1000);
        assert_int_equal(rows.items[id].payload, i % 1000);
    }
    assert_int_equal(rows.count, 1000);
}

static void rows_are_found_while_an_index_grows_gradually(void **state)
{
    SCOPED_VECTOR(uint64_t) rows = {0};
    CLEANUP(row_index_deinit) struct row_index index = {.grows_gradually = true};
    uint64_t seed = 3;

    (void)state;
    for (uint64_t next = 0; next < 20000; next++) {
        uint64_t earlier = random_below(&seed, next + 1);

        assert_int_equal(INTERN_ROW(&index, &rows, sizeof(next), &next), next);
        assert_int_equal(INTERN_ROW(&index, &rows, sizeof(earlier), &earlier), earlier);
    }
}

static void lines_break_at_spaces_and_keep_long_words_whole(void **state)
{
    (void)state;
    assert_int_equal(text_line_length("", 7), 0);
    assert_int_equal(text_line_length("one two", 7), 7);
    assert_int_equal(text_line_length("one two three", 7), 7);
    assert_int_equal(text_line_length("one two three", 6), 3);
    assert_int_equal(text_line_length("/a/long/path and more", 6), 12);
}

static void upper_bound_agrees_with_a_linear_count(void **state)
{
    SCOPED_VECTOR(struct { uint32_t start; }) ranges = {0};
    uint64_t seed = 2;

    (void)state;
    for (uint32_t start = 1; start < 60; start += random_below(&seed, 3)) {
        for (uint32_t key = 0; key < 62; key++) {
            size_t expected = 0;

            VECTOR_EACH (range, &ranges)
                expected += range->start <= key;
            assert_int_equal(VECTOR_UPPER_BOUND(&ranges, start, key), expected);
        }
        VECTOR_RESIZE(&ranges, ranges.count + 1);
        VECTOR_LAST(&ranges).start += start;
    }
}

static void arena_blocks_are_zeroed_aligned_and_apart(void **state)
{
    SCOPED_ARENA(arena);
    uint8_t *blocks[200];
    size_t sizes[COUNT_OF(blocks)];
    uint64_t seed = 3;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        sizes[i] = 1 + random_below(&seed, i % 50 ? 300 : 200000);
        assert_string_equal(arena_strndup(&arena, "odd length", 3), "odd");
        blocks[i] = arena_alloc(&arena, sizes[i]);
        assert_int_equal((uintptr_t)blocks[i] % sizeof(uint64_t), 0);
        for (size_t at = 0; at < sizes[i]; at++)
            blocks[i][at] += (uint8_t)i;
    }
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        for (size_t at = 0; at < sizes[i]; at++)
            assert_int_equal(blocks[i][at], i);
}

static void formatted_text_of_any_length_is_appended_whole(void **state)
{
    (void)state;
    for (int width = 1; width < 300; width++) {
        SCOPED_BUFFER(buffer);

        buffer_append_string(&buffer, "<");
        buffer_printf(&buffer, "%*s", width, ">");
        assert_int_equal(strlen(buffer_string(&buffer)), 1 + width);
        assert_int_equal(buffer.data[width], '>');
    }
}

static void an_error_reads_from_context_to_cause(void **state)
{
    struct error *error = error_system(ENOENT, "cannot open %s", "a");

    (void)state;
    error = error_hint(error_context(error, "process %d", 7), "try %s", "b");
    assert_string_equal(error->message, "process 7: cannot open a: No such file or directory");
    assert_string_equal(error->hint, "try b");
    assert_int_equal(error->number, ENOENT);
    assert_true(failed(error));
}

static void integers_are_read_in_either_byte_order(void **state)
{
    static const uint8_t bytes[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17};
    struct reader little = reader_of(bytes, sizeof(bytes), false);
    struct reader big = reader_of(bytes, sizeof(bytes), true);

    (void)state;
    assert_int_equal(reader_u16(&little), 0x0201);
    assert_int_equal(reader_uint(&little, 3), 0x050403);
    assert_int_equal(reader_u32(&little), 0x09080706);
    assert_int_equal(reader_u64(&little), 0x11100f0e0d0c0b0a);
    assert_int_equal(reader_u16(&big), 0x0102);
    assert_int_equal(reader_uint(&big, 3), 0x030405);
    assert_int_equal(reader_u32(&big), 0x06070809);
    assert_int_equal(reader_u64(&big), 0x0a0b0c0d0e0f1011);
    assert_false(little.failed || big.failed);
}

static void a_read_past_the_end_gives_zero_and_the_failure_stays(void **state)
{
    struct reader reader = reader_of("abc", 3, false);

    (void)state;
    assert_int_equal(reader_u32(&reader), 0);
    reader_seek(&reader, 0);
    assert_int_equal(reader_u8(&reader), 0);
    assert_true(reader.failed);
    assert_true(reader_slice(&reader, 0).failed);
}

static void sizes_and_strings_cannot_reach_outside_the_input(void **state)
{
    static const char bytes[] = "0123456789";
    const struct reader whole = reader_of(bytes, sizeof(bytes), false);
    struct reader huge = whole, far = whole, wide = whole, outer = whole;
    struct reader slice = reader_slice(&outer, 4);
    struct reader endless = reader_of("\x80\x80", 2, false);
    struct reader empty = reader_of(NULL, 0, false);

    (void)state;
    assert_null(reader_bytes(&huge, UINT64_MAX));
    reader_seek(&far, sizeof(bytes) + 1);
    assert_int_equal(reader_uint(&wide, 9), 0);
    assert_string_equal(reader_string(&slice), "");
    assert_int_equal(reader_uleb(&endless), 0);
    assert_string_equal(reader_string(&empty), "");
    assert_true(huge.failed && far.failed && wide.failed);
    assert_true(slice.failed && endless.failed && empty.failed);
    assert_string_equal(reader_string(&outer), "456789");
    assert_false(outer.failed);
}

static void leb128_matches_the_examples_of_the_dwarf_standard(void **state)
{
    static const uint64_t unsigned_values[] = {2, 127, 128, 129, 12857};
    static const int64_t signed_values[] = {2, -2, 127, -127, 128, -128, 129, -129};
    SCOPED_BUFFER(bytes);
    SCOPED_BUFFER(hex);

    (void)state;
    for (size_t i = 0; i < COUNT_OF(unsigned_values); i++)
        buffer_append_uleb(&bytes, unsigned_values[i]);
    for (size_t i = 0; i < COUNT_OF(signed_values); i++)
        buffer_append_sleb(&bytes, signed_values[i]);
    buffer_append_hex(&hex, bytes.data, bytes.size);
    assert_string_equal(buffer_string(&hex), "027f80018101b964"
                                             "027eff00817f8001807f8101ff7e");
}

static void leb128_round_trips_around_every_power_of_two(void **state)
{
    (void)state;
    for (unsigned i = 0; i < 64 * 3; i++) {
        uint64_t value = (UINT64_C(1) << i / 3) - 1 + i % 3;
        SCOPED_BUFFER(bytes);

        buffer_append_uleb(&bytes, value);
        buffer_append_sleb(&bytes, (int64_t)value);
        buffer_append_sleb(&bytes, (int64_t)-value);

        struct reader reader = reader_of(bytes.data, bytes.size, false);

        assert_int_equal(reader_uleb(&reader), value);
        assert_int_equal(reader_sleb(&reader), value);
        assert_int_equal(reader_sleb(&reader), -value);
        assert_false(reader.failed || reader_left(&reader));
    }
}

static void text_that_a_terminal_would_act_on_is_escaped(void **state)
{
    static const char *const cases[][2] = {
        {"plain é € 😀", "plain é € 😀"},
        {"a\x1b[2J\r\n\x7f", "a\\x1b[2J\\x0d\\x0a\\x7f"},
        {"\xc2\x9b", "\\xc2\\x9b"},                   /* the one-character CSI */
        {"\xe2\x80\xa8", "\\xe2\\x80\\xa8"},          /* line separator */
        {"\xc0\xaf", "\\xc0\\xaf"},                   /* an overlong slash */
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"},          /* a surrogate */
        {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"}, /* beyond Unicode */
        {"cut \xe2\x82", "cut \\xe2\\x82"},
        {"\xff"
         "é",
         "\\xffé"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_BUFFER(out);

        text_append_printable(&out, cases[i][0]);
        assert_string_equal(buffer_string(&out), cases[i][1]);
    }
}

static void an_affix_longer_than_the_text_does_not_match(void **state)
{
    (void)state;
    assert_true(text_starts_with("libc.so", "libc") && text_ends_with("libc.so", ".so"));
    assert_false(text_starts_with("lib", "libc") || text_ends_with("so", ".so"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array_under_random_changes),
        cmocka_unit_test(map_never_finds_the_reserved_key),
        cmocka_unit_test(strings_are_numbered_by_first_appearance_and_never_move),
        cmocka_unit_test(rows_are_interned_by_their_key_alone),
        cmocka_unit_test(rows_are_found_while_an_index_grows_gradually),
        cmocka_unit_test(lines_break_at_spaces_and_keep_long_words_whole),
        cmocka_unit_test(upper_bound_agrees_with_a_linear_count),
        cmocka_unit_test(arena_blocks_are_zeroed_aligned_and_apart),
        cmocka_unit_test(formatted_text_of_any_length_is_appended_whole),
        cmocka_unit_test(an_error_reads_from_context_to_cause),
        cmocka_unit_test(integers_are_read_in_either_byte_order),
        cmocka_unit_test(a_read_past_the_end_gives_zero_and_the_failure_stays),
        cmocka_unit_test(sizes_and_strings_cannot_reach_outside_the_input),
        cmocka_unit_test(leb128_matches_the_examples_of_the_dwarf_standard),
        cmocka_unit_test(leb128_round_trips_around_every_power_of_two),
        cmocka_unit_test(text_that_a_terminal_would_act_on_is_escaped),
        cmocka_unit_test(an_affix_longer_than_the_text_does_not_match),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
