/* Calls a fleet's store as the server does, but with any clock and any limit on stacks. */
#include "base/text.h"
#include "fleet/clickhouse/profile_reader.h"
#include "stack_text.h"

#include <stdio.h>

static const char USAGE[] = "usage: ask_store URL maintain NOW RETENTION\n"
                            "       ask_store URL profile FROM TO STACK_LIMIT [MATCHER]...\n"
                            "       ask_store URL names FROM TO - [MATCHER]...\n"
                            "       ask_store URL values FROM TO NAME [MATCHER]...\n"
                            "       ask_store URL timeline FROM TO STEP [MATCHER]...\n"
                            "A matcher is three arguments: a name, = != =~ or !~, and a value.\n"
                            "Text is printed in hexadecimal, but for stacks and notices.\n";

enum {
    VALUE_LIMIT = 100
};

static uint64_t number_of(const char *text)
{
    return strtoull(text, NULL, 10);
}

static void print_profile(const struct profile *profile)
{
    VECTOR_EACH (sample, &profile->new_samples) {
        SCOPED_BUFFER(text);

        append_stack_text(&text, profile, sample->stack);
        printf("%s%s\t%" PRIu64 "\t%" PRIu64 "\n",
               profile_text(profile, profile->threads.items[sample->thread].name),
               buffer_string(&text), sample->repeats + 1, sample->period);
    }
    if (profile->events.items[0].lost)
        printf("lost\t%" PRIu64 "\t0\n", profile->events.items[0].lost);
    VECTOR_EACH (notice, &profile->notices)
        fprintf(stderr, "%s\n", profile_text(profile, *notice));
}

static struct error *ask_for_profile(const struct endpoint_options *options,
                                     const struct store_selection *selection, size_t limit)
{
    struct endpoint *endpoint;
    struct clickhouse server;
    CLEANUP(profile_deinit) struct profile profile;

    profile_init(&profile);
    TRY(endpoint_open(options, CLICKHOUSE_PORT, CLICKHOUSE_TLS_PORT, &endpoint));

    struct error *error = clickhouse_init(&server, endpoint, 600)
                              ?: clickhouse_read_profile(&server, selection, limit, &profile);

    endpoint_close(endpoint);
    if (!error)
        print_profile(&profile);
    return error;
}

static struct error *ask_for_tally(struct store *store, const struct store_selection *selection,
                                   const char *verb, const char *argument)
{
    CLEANUP(store_tally_deinit) struct store_tally tally = {0};
    bool is_timeline = strcmp(verb, "timeline") == 0;

    if (is_timeline)
        TRY(store_timeline(store, selection, number_of(argument), &tally));
    else if (strcmp(verb, "names") == 0)
        TRY(store_label_names(store, selection, &tally));
    else
        TRY(store_label_values(store, selection, argument, VALUE_LIMIT, &tally));
    VECTOR_EACH (total, &tally.totals) {
        SCOPED_BUFFER(key);

        if (is_timeline)
            buffer_printf(&key, "%" PRIu64, total->unix_s);
        else
            buffer_append_hex(&key, total->text, strlen(total->text));
        printf("%s\t%" PRIu64 "\t%.0f\n", buffer_string(&key), total->samples, total->cpu_ns);
    }
    if (tally.has_more)
        fputs("there are more\n", stderr);
    return NULL;
}

static enum label_test test_of(const char *sign)
{
    bool is_negated = sign[0] == '!';

    if (text_ends_with(sign, "~"))
        return is_negated ? LABEL_DOES_NOT_MATCH : LABEL_MATCHES;
    return is_negated ? LABEL_IS_NOT : LABEL_IS;
}

static struct error *ask(struct store *store, const struct endpoint_options *options, int count,
                         char **words)
{
    SCOPED_VECTOR(struct label_matcher) matchers = {0};

    if (strcmp(words[0], "maintain") == 0)
        return store_maintain(store, number_of(words[1]), number_of(words[2]));
    if (count % 3 != 1)
        return error_usage("%s", USAGE);
    for (int i = 4; i < count; i += 3)
        VECTOR_PUSH(&matchers,
                    (struct label_matcher){{words[i], words[i + 2]}, test_of(words[i + 1])});

    struct store_selection selection = {number_of(words[1]), number_of(words[2]), matchers.items,
                                        matchers.count};

    if (strcmp(words[0], "profile") == 0)
        return ask_for_profile(options, &selection, number_of(words[3]));
    return ask_for_tally(store, &selection, words[0], words[3]);
}

int main(int argc, char **argv)
{
    struct endpoint_options options = {.url = argv[1], .cancel_fd = -1};
    struct store *store = NULL;
    struct error *error = argc < 5 ? error_usage("%s", USAGE) : store_open(&options, &store);

    error = error ?: ask(store, &options, argc - 2, argv + 2);
    store_close(store);
    if (!error)
        return 0;

    int status = error->is_usage ? 2 : 1;

    fprintf(stderr, "%s\n%s\n", error->message, error->hint ?: "");
    error_free(error);
    return status;
}
