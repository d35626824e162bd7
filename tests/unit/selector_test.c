/* Selectors and times, as they choose samples of a fleet's store. */
#include "fleet/moment.h"
#include "fleet/selector.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define SCOPED_SELECTOR(name) CLEANUP(selector_deinit) struct selector name = {0}

static void selectors_are_read_as_prometheus_reads_them(void **state)
{
    static const char *const cases[][2] = {
        {"", "{}"},
        {" { } ", "{}"},
        {"unit=\"a\"", "{unit=\"a\"}"},
        {"{ a = 'x' ,\r\n_b2!=\"\", c=~\"w.*\", d!~`\\d`, }",
         "{a=\"x\",_b2!=\"\",c=~\"w.*\",d!~\"\\\\d\"}"},
        {"a=\"},'`\\\"\"", "{a=\"},'`\\\"\"}"},
        {"a=\"\\n\\x1B\\101\\u00e9\\U0001f525\\xff\"", "{a=\"\\x0a\\x1bAé🔥\\xff\"}"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_SELECTOR(selector);
        SCOPED_BUFFER(text);

        assert_false(failed(selector_parse(&selector, cases[i][0])));
        selector_append(&text, &selector);
        assert_string_equal(buffer_string(&text), cases[i][1]);
    }
}

static void assert_refused(const char *text, const char *message)
{
    SCOPED_SELECTOR(selector);
    struct error *error = selector_parse(&selector, text);

    assert_string_equal(error ? error->message : "accepted", message);
    assert_true(error && error->is_usage && error->hint);
    error_free(error);
}

static void a_mistake_is_named_with_its_place(void **state)
{
    (void)state;
    assert_refused("unit=api", "expected a value in quotes at character 6");
    assert_refused("api.service", "expected =, !=, =~ or !~ at character 4");
    assert_refused("{1a=\"\"}", "expected a label's name at character 2");
    assert_refused("{a=\"é\" b=\"\"}", "expected a comma at character 8");
    assert_refused("{a=\"x}", "nothing closes the quote at character 4");
    assert_refused("{a=\"x\"", "expected } at character 7");
    assert_refused("a=\"x\"}", "expected the end at character 6");
    assert_refused("a=\"\\d\"", "unknown escape at character 4");
    assert_refused("a=\"\\x00\"", "unknown escape at character 4");
    assert_refused("a=\"\\ud800\"", "unknown escape at character 4");
    assert_refused("a=\"\\", "unknown escape at character 4");
}

static void a_selector_has_limits(void **state)
{
    SCOPED_FREE char *wide = xasprintf("a=\"%*s\"", SELECTOR_SIZE_LIMIT, "");
    SCOPED_SELECTOR(selector);
    SCOPED_BUFFER(many);

    (void)state;
    for (int i = 0; i < SELECTOR_MATCHER_LIMIT; i++)
        buffer_append_string(&many, "a='',");
    assert_false(failed(selector_parse(&selector, buffer_string(&many))));
    buffer_append_string(&many, "a=''");
    assert_refused(buffer_string(&many), "there is one matcher too many at character 161");
    assert_refused(wide, "it is longer than 8192 bytes");
}

/* The expected times are those of GNU date. */
static void times_are_read_in_each_form(void **state)
{
    const uint64_t now = 1000000;
    const struct {
        const char *text;
        uint64_t unix_s;
    } cases[] = {
        {"now", now},
        {"now-1h30m", now - 5400},
        {"now+2d", now + 172800},
        {"now 1w", now + 604800},
        {"now-1y", 0},
        {"0", 0},
        {"1769860800.75", 1769860800},
        {"2026-01-31T12:00:00Z", 1769860800},
        {"2026-01-31t12:00:00.999z", 1769860800},
        {"2026-01-31 17:30:00+05:30", 1769860800},
        {"2026-01-31T17:30:00 05:30", 1769860800},
        {"2026-01-31T04:00-08:00", 1769860800},
        {"2024-02-29", 1709164800},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct moment moment;

        assert_false(failed(moment_parse(cases[i].text, &moment)));
        assert_int_equal(moment_unix_s(moment, now), cases[i].unix_s);
    }
}

static void what_is_no_time_is_refused(void **state)
{
    static const char *const cases[] = {
        "",
        "yesterday",
        "now-",
        "now-5",
        "now-1x",
        "now1h",
        "-5",
        "now-99999999999999999999y",
        "2026-02-29",
        "2026-00-10",
        "1769860800000",
        "2026-01-31T12:00:00",
    };
    struct moment moment;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_true(failed(moment_parse(cases[i], &moment)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(selectors_are_read_as_prometheus_reads_them),
        cmocka_unit_test(a_mistake_is_named_with_its_place),
        cmocka_unit_test(a_selector_has_limits),
        cmocka_unit_test(times_are_read_in_each_form),
        cmocka_unit_test(what_is_no_time_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
