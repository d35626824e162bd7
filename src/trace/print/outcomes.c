#include "trace/print/outcomes.h"

#include "trace/print/words.h"

#include <inttypes.h>
#include <string.h>

#define FAILED "  FAILED  "

static void append_label(struct buffer *out, const char *label, bool uses_colour)
{
    if (uses_colour)
        buffer_printf(out, "\033[%dm[%s]\033[0m ", strcmp(label, FAILED) ? 32 : 31, label);
    else
        buffer_printf(out, "[%s] ", label);
}

static const char *tests_word(size_t count)
{
    return count == 1 ? "test" : "tests";
}

static void append_duration(struct buffer *out, uint64_t nanoseconds)
{
    static const char *const units[] = {"ns", "μs", "ms", "s"};
    size_t unit = 0;

    for (; nanoseconds >= 1000 && unit + 1 < COUNT_OF(units); unit++)
        nanoseconds /= 1000;
    buffer_printf(out, "%" PRIu64 " %s", nanoseconds, units[unit]);
}

static void append_filled_lines(struct buffer *out, const char *text)
{
    while (*(text += strspn(text, "\n"))) {
        size_t length = strcspn(text, "\n");

        buffer_append(out, text, length);
        buffer_append_byte(out, '\n');
        text += length;
    }
}

static void append_test(struct buffer *out, const struct test_outcome *test, bool uses_colour)
{
    append_label(out, " RUN      ", uses_colour);
    buffer_printf(out, "%s\n", test->name);
    if (!test->has_passed && test->output)
        append_filled_lines(out, test->output);
    append_label(out, test->has_passed ? "       OK " : FAILED, uses_colour);
    buffer_printf(out, "%s (", test->name);
    append_duration(out, test->nanoseconds);
    buffer_append_string(out, ")\n");
}

static void append_test_report(struct buffer *out, const struct test_outcome *tests, size_t count,
                               bool uses_colour)
{
    size_t passed = 0;

    append_label(out, "==========", uses_colour);
    buffer_printf(out, "Running %zu tests.\n", count);
    for (size_t i = 0; i < count; i++) {
        append_test(out, &tests[i], uses_colour);
        passed += tests[i].has_passed;
    }
    append_label(out, "==========", uses_colour);
    buffer_printf(out, "%zu %s ran.\n", count, tests_word(count));
    append_label(out, "  PASSED  ", uses_colour);
    buffer_printf(out, "%zu %s.\n", passed, tests_word(passed));
    if (passed == count)
        return;
    append_label(out, FAILED, uses_colour);
    buffer_printf(out, "%zu %s, listed below:\n", count - passed, tests_word(count - passed));
    for (size_t i = 0; i < count; i++) {
        if (!tests[i].has_passed) {
            append_label(out, FAILED, uses_colour);
            buffer_printf(out, "%s\n", tests[i].name);
        }
    }
}

static void open_json_result(struct buffer *out, const char *type, const char *name)
{
    buffer_printf(out, "{\"type\": \"%s\", \"data\": {", type);
    append_json_string(out, name, strlen(name));
}

void append_tests(struct buffer *out, const struct test_outcome *outcomes, size_t count,
                  bool is_json, bool uses_colour)
{
    if (!is_json && count > 0)
        append_test_report(out, outcomes, count, uses_colour);
    for (size_t i = 0; is_json && i < count; i++) {
        const char *output = outcomes[i].output ? outcomes[i].output : "";

        open_json_result(out, "test_result", outcomes[i].name);
        buffer_printf(out, ": {\"duration\": %" PRIu64 ", \"passed\": %s, \"output\": ",
                      outcomes[i].nanoseconds, outcomes[i].has_passed ? "true" : "false");
        append_json_string(out, output, strlen(output));
        buffer_append_string(out, "}}}\n");
    }
}

static void append_bench_report(struct buffer *out, const struct bench_outcome *benches,
                                size_t count)
{
    size_t width = 40;

    for (size_t i = 0; i < count; i++)
        if (strlen(benches[i].name) > width)
            width = strlen(benches[i].name);

    size_t start = out->size;

    buffer_printf(out, "%-*s %-15sIterations\n", (int)width, "Benchmark", "Time(ns)");
    append_repeated(out, '-', out->size - start - 1);
    buffer_append_byte(out, '\n');
    for (size_t i = 0; i < count; i++)
        buffer_printf(out, "%-*s %-15" PRIu64 "%" PRIu64 "\n", (int)width, benches[i].name,
                      benches[i].nanoseconds, benches[i].iterations);
}

void append_benchmarks(struct buffer *out, const struct bench_outcome *outcomes, size_t count,
                       bool is_json)
{
    if (!is_json && count > 0)
        append_bench_report(out, outcomes, count);
    for (size_t i = 0; is_json && i < count; i++) {
        open_json_result(out, "benchmark_result", outcomes[i].name);
        buffer_printf(out, ": {\"average\": %" PRIu64 ", \"iters\": %" PRIu64 "}}}\n",
                      outcomes[i].nanoseconds, outcomes[i].iterations);
    }
}
