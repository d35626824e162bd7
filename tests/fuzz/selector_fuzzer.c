/* A libFuzzer target for what chooses samples of a fleet's store: a selector, or a time. */
#include "fleet/moment.h"
#include "fleet/selector.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_round_trip(const struct selector *selector)
{
    CLEANUP(selector_deinit) struct selector again = {0};
    SCOPED_BUFFER(text);

    selector_append(&text, selector);
    if (text.size > SELECTOR_SIZE_LIMIT)
        return;
    if (failed(selector_parse(&again, buffer_string(&text))) ||
        again.matchers.count != selector->matchers.count)
        abort();
    for (size_t i = 0; i < again.matchers.count; i++) {
        struct label_matcher a = selector->matchers.items[i], b = again.matchers.items[i];

        if (a.test != b.test || strcmp(a.label.name, b.label.name) != 0 ||
            strcmp(a.label.value, b.label.value) != 0)
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED_FREE char *text = strndup((const char *)data, size);
    CLEANUP(selector_deinit) struct selector selector = {0};
    struct moment moment;

    if (!failed(selector_parse(&selector, text)))
        check_round_trip(&selector);
    if (!failed(moment_parse(text, &moment)) && moment_unix_s(moment, LAST_UNIX_S) > LAST_UNIX_S)
        abort();
    return 0;
}
