#include "base/file.h"
#include "server/event_log.h"
#include "server/http_limits.h"

#include <setjmp.h>
#include <stdarg.h>
#include <sys/eventfd.h>

#include <cmocka.h>

static void publish(struct event_log *log, const char *name, const char *device, bool is_default,
                    json_t *data)
{
    event_log_publish(log, name, device, is_default, data);
    json_decref(data);
}

static void assert_reads_then_close(struct subscription *subscription, const char *expected)
{
    SCOPED_BUFFER(text);

    subscription_read(subscription, &text, SIZE_MAX);
    assert_string_equal(buffer_string(&text), expected);
    subscription_close(subscription);
}

static void each_client_hears_of_the_devices_that_it_asked_for(void **state)
{
    SCOPED_FD wake_fd = eventfd(0, 0);
    struct event_log *log = event_log_new(wake_fd);

    (void)state;
    publish(log, "early", NULL, false, json_object());

    struct subscription *usual = event_log_subscribe(log, NULL);
    struct subscription *one = event_log_subscribe(log, "b");
    struct subscription *all = event_log_subscribe(log, "*");

    publish(log, "metrics", "a", true, json_string("x\ny"));
    publish(log, "perf_stat", "b", false, json_pack("{si}", "cycles", 5));
    publish(log, "sessions", NULL, false, json_object());
    assert_reads_then_close(usual, "event: metrics\ndata: \"x\\ny\"\n\n"
                                   "event: sessions\ndata: {}\n\n");
    assert_reads_then_close(one, "event: perf_stat\ndata: {\"cycles\":5}\n\n"
                                 "event: sessions\ndata: {}\n\n");
    assert_reads_then_close(all, "event: metrics\ndata: \"x\\ny\"\n\n"
                                 "event: perf_stat\n"
                                 "data: {\"device\":\"b\",\"counters\":{\"cycles\":5}}\n\n"
                                 "event: sessions\ndata: {}\n\n");
    event_log_free(log);
}

static void a_client_that_does_not_read_is_given_up_and_the_others_lose_nothing(void **state)
{
    SCOPED_FD wake_fd = eventfd(0, 0);
    struct event_log *log = event_log_new(wake_fd);
    struct subscription *stalled = event_log_subscribe(log, NULL);
    struct subscription *reader = event_log_subscribe(log, NULL);
    SCOPED_FREE char *megabyte = xasprintf("%*s", (int)MIB, "");

    (void)state;
    for (size_t count = 1; count <= 20; count++) {
        SCOPED_BUFFER(text);

        publish(log, "large", NULL, false, json_string(megabyte));
        assert_int_equal(subscription_is_overrun(stalled), count * MIB >= BACKLOG_SIZE_LIMIT);
        subscription_read(reader, &text, 1);
        assert_int_equal(text.size, MIB + strlen("event: large\ndata: \"\"\n\n"));
    }
    assert_false(subscription_is_overrun(reader));
    assert_reads_then_close(stalled, "");
    assert_reads_then_close(reader, "");
    event_log_free(log);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_client_hears_of_the_devices_that_it_asked_for),
        cmocka_unit_test(a_client_that_does_not_read_is_given_up_and_the_others_lose_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
