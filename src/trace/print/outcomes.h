/* The reports of `test` and `bench` probes. */
#pragma once

#include "trace/printer.h"

void append_tests(struct buffer *out, const struct test_outcome *outcomes, size_t count,
                  bool is_json, bool uses_colour);
void append_benchmarks(struct buffer *out, const struct bench_outcome *outcomes, size_t count,
                       bool is_json);
