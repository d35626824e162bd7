#include "process/address_space.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    PAGE = 4096,
    PAGES = 48,
    OBJECTS = 3
};

/* What one page holds, in a model that has no ranges to get wrong. */
struct page {
    bool is_mapped;
    const struct code_object *object;
    uint64_t bias;
};

static void assert_matches(struct address_space *space, const struct page *pages)
{
    for (uint64_t page = 0; page < PAGES; page++) {
        const struct mapping *mapping = address_space_find(space, page * PAGE + page);

        assert_int_equal(mapping != NULL, pages[page].is_mapped);
        assert_ptr_equal(mapping ? mapping->object : NULL, pages[page].object);
        assert_int_equal(mapping ? mapping->bias : 0, pages[page].bias);
    }
}

static void the_latest_mapping_of_each_page_holds(void **state)
{
    struct code_object objects[OBJECTS];
    struct page pages[PAGES] = {0};
    struct address_space space = {0};
    struct address_space child = {0};
    unsigned seed = 1;

    (void)state;
    for (size_t i = 0; i < OBJECTS; i++)
        objects[i] = (struct code_object){.references = 1, .state = OBJECT_IS_ELF};
    for (int step = 0; step < 2000; step++) {
        uint64_t first = (uint64_t)rand_r(&seed) % (PAGES - 8);
        uint64_t end = first + 1 + (uint64_t)rand_r(&seed) % 8;
        size_t choice = (size_t)rand_r(&seed) % (OBJECTS + 1);
        struct code_object *object = choice < OBJECTS ? &objects[choice] : NULL;
        uint64_t bias = object ? (uint64_t)rand_r(&seed) % 2 * PAGE : 0;

        address_space_add(&space,
                          (struct mapping){.start = first * PAGE,
                                           .end = end * PAGE,
                                           .bias = bias,
                                           .kind = object ? MAPPING_FILE : MAPPING_GENERATED,
                                           .object = code_object_retain(object)});
        for (uint64_t page = first; page < end; page++)
            pages[page] = (struct page){true, object, bias};
        assert_matches(&space, pages);
    }
    address_space_copy(&child, &space);
    address_space_clear(&space);
    assert_matches(&child, pages);
    address_space_clear(&child);
    for (size_t i = 0; i < OBJECTS; i++)
        assert_int_equal(objects[i].references, 1);
}

static void only_other_code_makes_a_published_mapping_stale(void **state)
{
    struct code_object library = {.references = 1, .state = OBJECT_IS_ELF};
    struct address_space space = {0};

    (void)state;
    address_space_add(&space, (struct mapping){.start = 0x1000,
                                               .end = 0x9000,
                                               .kind = MAPPING_GENERATED,
                                               .is_wanted = true,
                                               .first_version = 7});
    address_space_add(&space,
                      (struct mapping){.start = 0x2000, .end = 0x3000, .kind = MAPPING_GENERATED});
    assert_false(space.wanted_changed);
    assert_int_equal(address_space_find(&space, 0x2000)->first_version, 7);

    address_space_add(
        &space,
        (struct mapping){.start = 0x2000, .end = 0x3000, .object = code_object_retain(&library)});
    assert_true(space.wanted_changed);
    assert_int_equal(address_space_find(&space, 0x2000)->first_version, 0);
    assert_int_equal(address_space_find(&space, 0x3000)->first_version, 7);
    address_space_clear(&space);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_latest_mapping_of_each_page_holds),
        cmocka_unit_test(only_other_code_makes_a_published_mapping_stale),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
