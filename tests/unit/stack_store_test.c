#include "trace/stack_store.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static const uint64_t PROCESS = 77;

static void add(struct stack_store *store, uint64_t id, uint64_t process, uint64_t leaf)
{
    stack_store_add(store, id, known_stack_new(NULL, process, (const uint64_t[]){leaf, 0x10}, 2));
    seen_bucket(store->state, id)[id % SEEN_WAYS] = id;
}

static void ids_of_one_stack_merge_only_within_a_process(void **unused)
{
    SCOPED_FREE struct stack_state *state = xcalloc(1, sizeof(*state));
    struct stack_store store;

    (void)unused;
    stack_store_init(&store, state, 8);
    add(&store, 1, PROCESS, 0x20);
    add(&store, 2, PROCESS, 0x20);
    add(&store, 3, PROCESS, 0x30);
    add(&store, 4, PROCESS + 1, 0x20);

    assert_int_equal(stack_store_canonical_id(&store, 2), stack_store_canonical_id(&store, 1));
    assert_int_equal(stack_store_canonical_id(&store, 3), 3);
    assert_int_equal(stack_store_canonical_id(&store, 4), 4);
    assert_int_equal(stack_store_canonical_id(&store, 5), 5);
    stack_store_deinit(&store);
}

static void oldest_stack_is_forgotten_here_and_in_the_kernel(void **unused)
{
    SCOPED_FREE struct stack_state *state = xcalloc(1, sizeof(*state));
    struct stack_store store;

    (void)unused;
    stack_store_init(&store, state, 2);
    add(&store, 1, PROCESS, 0x20);
    assert_int_equal(stack_store_canonical_id(&store, 1), 1);
    add(&store, 2, PROCESS, 0x20);
    add(&store, 2, PROCESS, 0x20);
    assert_non_null(stack_store_find(&store, 1));
    add(&store, 3, PROCESS, 0x30);

    assert_null(stack_store_find(&store, 1));
    assert_int_equal(seen_bucket(state, 1)[1], 0);
    assert_int_equal(seen_bucket(state, 2)[2], 2);
    assert_int_equal(stack_store_canonical_id(&store, 2), 2);
    stack_store_deinit(&store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ids_of_one_stack_merge_only_within_a_process),
        cmocka_unit_test(oldest_stack_is_forgotten_here_and_in_the_kernel),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
