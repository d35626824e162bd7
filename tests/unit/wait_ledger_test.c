/* Which stack a wait is counted with, when looks at its thread run ahead of the records. */
#include "base/clock.h"
#include "capture/wait_ledger.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* Counts a sleep from 100 ms to 190 ms, after looks at those times. Returns how many of its
 * microseconds have no stack. */
static uint64_t time_without_stack(const uint64_t *looks_ms, size_t count)
{
    CLEANUP(profile_deinit) struct profile profile;
    struct tracker *tracker = tracker_new_for_replay(NULL, (struct tracker_listener){0});
    struct capture capture = {.profile = &profile, .tracker = tracker, .sample_limit = SIZE_MAX};
    struct waits waits = {.capture = &capture, .facts.times_waits = true, .ended_ns = UINT64_MAX};
    struct waiter waiter = {.task = {1, 1}};
    struct wait_record wait = {WAIT_SLEEP, 100 * NS_PER_MS, .until_ns = 190 * NS_PER_MS};
    uint64_t all_us = 0, missing_us = 0;

    profile_init(&profile);
    for (size_t i = 0; i < count; i++)
        waiter_replace_stack(&waiter, (struct wait_stack){.seen_ns = looks_ms[i] * NS_PER_MS});
    ledger_count_wait(&waits, &waiter, wait, wait.until_ns);

    uint32_t missing = wait_stack_end(&profile, wait_stack_missing(&profile).stack, WAIT_SLEEP);

    VECTOR_EACH (sample, &profile.new_samples) {
        all_us += sample->period;
        missing_us += sample->stack == missing ? sample->period : 0;
    }
    assert_int_equal(all_us, 90000);
    tracker_free(tracker);
    return missing_us;
}

static void a_long_wait_keeps_its_stack_when_later_ones_are_read_first(void **state)
{
    (void)state;
    assert_int_equal(time_without_stack((uint64_t[]){105}, 1), 0);
    assert_int_equal(time_without_stack((uint64_t[]){105, 195}, 2), 0);
    assert_int_equal(time_without_stack((uint64_t[]){40, 105, 195, 205}, 4), 0);
}

static void a_wait_never_takes_the_stack_of_another(void **state)
{
    (void)state;
    assert_int_equal(time_without_stack((uint64_t[]){95}, 1), 90000);
    assert_int_equal(time_without_stack((uint64_t[]){95, 195}, 2), 90000);
    assert_int_equal(time_without_stack((uint64_t[]){195, 295}, 2), 90000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_wait_keeps_its_stack_when_later_ones_are_read_first),
        cmocka_unit_test(a_wait_never_takes_the_stack_of_another),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
