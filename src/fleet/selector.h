/* A label selector in Prometheus's syntax, such as {unit="api.service",host=~"web-.*"}. */
#pragma once

#include "fleet/store.h"

enum {
    SELECTOR_SIZE_LIMIT = 8192,
    SELECTOR_MATCHER_LIMIT = 32,
};

/* All zeros selects everything. */
struct selector {
    VECTOR(struct label_matcher) matchers;
    struct arena texts;
};

void selector_deinit(struct selector *selector);

/* Fills a zeroed selector, which needs `selector_deinit` also after a failure. The braces may be
 * left out. */
struct error *selector_parse(struct selector *selector, const char *text) MUST_CHECK;
bool is_label_name(const char *text);

/* These write printable text that parses to the same again. */
void selector_append(struct buffer *out, const struct selector *selector);
void selector_append_matcher(struct buffer *out, const struct label_matcher *matcher);
