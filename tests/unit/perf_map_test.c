#include "names_support.h"

#include "base/hash.h"
#include "symbol/overlay.h"
#include "symbol/perf_map.h"

#define MAP " tmp/perf-7.map"

static struct perf_map *open_map(void)
{
    struct file_view *view = file_view_at(".");
    struct perf_map *map = perf_map_new(view, 7);

    shell("mkdir -p tmp");
    file_view_release(view);
    return map;
}

static const char *name_after(struct perf_map *map, const char *command, uint64_t address)
{
    struct perf_map_entry entry;

    shell(command);
    assert_null(perf_map_refresh(map));
    return perf_map_find(map, address, &entry) ? entry.name : "none";
}

static void changes_to_the_file_are_followed(void **state)
{
    struct perf_map *map = open_map();

    (void)state;
    assert_string_equal(name_after(map, "true", 0x100), "none");
    assert_string_equal(name_after(map, "printf '100 40 old\\n110 1' >" MAP, 0x110), "old");
    assert_string_equal(name_after(map, "printf '0 ne' >>" MAP, 0x110), "ne");
    assert_string_equal(name_after(map, "printf 'w one\\n' >>" MAP, 0x11f), "new one");
    assert_string_equal(name_after(map, "true", 0x120), "old");
    assert_string_equal(name_after(map, "true", 0x140), "none");
    assert_string_equal(name_after(map, "echo 200 8 longer than all before it >" MAP, 0x100),
                        "none");
    assert_string_equal(name_after(map, "echo 200 8 moved >x && mv x" MAP, 0x200), "moved");
    assert_string_equal(name_after(map, "rm" MAP, 0x207), "moved");
    perf_map_free(map);
}

static void untidy_lines_read_as_clean_ones(void **state)
{
    struct perf_map *map = open_map();

    (void)state;
    shell("printf '\\357\\273\\2770x100 0x10 a b\\r\\n\\r\\n\\njunk\\n-1 5 no\\n200\\t10\\tlast' "
          ">" MAP);
    assert_string_equal(name_after(map, "true", 0x10f), "a b");
    assert_string_equal(name_after(map, "true", 0x200), "last");
    perf_map_free(map);
}

static void assert_refused_once(const char *command, const char *cause)
{
    struct perf_map *map = open_map();

    shell("rm -f" MAP " && echo 100 10 secret >real");
    shell(command);

    struct error *error = perf_map_refresh(map);

    assert_non_null(error);
    assert_non_null(strstr(error->message, cause));
    assert_string_equal(name_after(map, "true", 0x100), "none");
    error_free(error);
    perf_map_free(map);
}

static void links_fifos_and_huge_files_are_refused(void **state)
{
    (void)state;
    assert_refused_once("ln -s ../real" MAP, "link");
    assert_refused_once("mkfifo" MAP, "special file");
    assert_refused_once("cp real" MAP " && truncate -s 2G" MAP, "larger than");
}

static void another_users_file_is_refused(void **state)
{
    (void)state;
    if (geteuid() != 0) {
        print_message("skipped: only root can give a file away\n");
        skip();
    }
    assert_refused_once("cp real" MAP " && chown 4321" MAP, "uid 4321");
}

static void latest_range_wins_as_when_painting_an_array(void **state)
{
    struct overlay overlay = {0};
    uint64_t painted[4200] = {0};

    (void)state;
    for (uint64_t value = 1; value <= 3000; value++) {
        uint64_t start = hash_u64(value) % 4000;
        uint64_t end = start + hash_u64(~value) % (value % 16 ? 6 : 200);

        overlay_add(&overlay, (struct overlay_span){start, end, value});
        while (start < end)
            painted[start++] = value;
        for (uint64_t address = value % 13; address < COUNT_OF(painted); address += 13) {
            const struct overlay_span *span = overlay_find(&overlay, address);

            assert_int_equal(span ? span->value : 0, painted[address]);
        }
    }
    overlay_deinit(&overlay);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(changes_to_the_file_are_followed),
        SCRATCH_TEST(untidy_lines_read_as_clean_ones),
        SCRATCH_TEST(links_fifos_and_huge_files_are_refused),
        SCRATCH_TEST(another_users_file_is_refused),
        cmocka_unit_test(latest_range_wins_as_when_painting_an_array),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
