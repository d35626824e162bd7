#include "api/selection.h"

#include "base/clock.h"

const struct parameter selection_parameters[] = {
    {"selector", PARAMETER_STRING,
     .help = "Samples of the fleet's store by their labels, as {unit=\"api.service\"}; {} is all"},
    {"since", PARAMETER_STRING,
     .help = "Their start: now-6h, Unix seconds or RFC 3339; by default an hour before `until`"},
    {"until", PARAMETER_STRING, .help = "Their end, which is not included; by default now"},
    {"now", PARAMETER_INTEGER,
     "The Unix time that `now` stands for. Requests with the same one see the same samples for "
     "some minutes.",
     .minimum = 1, .maximum = LAST_UNIX_S},
    {0},
};

bool request_has_selection(const struct request *request)
{
    return request_has(request, "selector") || request_word(request, "since") ||
           request_word(request, "until");
}

bool request_has_baseline_selection(const struct request *request)
{
    return request_has(request, "baseline_selector") || request_word(request, "baseline_since") ||
           request_word(request, "baseline_until");
}

static struct error *read_selector(const struct request *request, const char *name,
                                   struct selector *selector)
{
    const char *text = request_word(request, name);
    struct error *error = text ? selector_parse(selector, text) : NULL;

    return error ? error_context(error, "%s", name) : NULL;
}

/* One that is not given is left as it is. */
static struct error *read_moment(const struct request *request, const char *name,
                                 struct moment *moment)
{
    const char *text = request_word(request, name);
    struct error *error = text ? moment_parse(text, moment) : NULL;

    return error ? error_context(error, "%s", name) : NULL;
}

static struct moment moved(struct moment moment, int64_t seconds)
{
    return (struct moment){moment.seconds + seconds, moment.is_from_now};
}

static int64_t length_of(const struct fleet_query *query)
{
    struct store_selection selection = fleet_query_selection(query);

    return (int64_t)selection.to_unix_s - (int64_t)selection.from_unix_s;
}

static struct error *check_order(const struct fleet_query *query, const char *prefix)
{
    if (length_of(query) > 0)
        return NULL;
    return error_hint(error_usage("'%ssince' is not before '%suntil'", prefix, prefix),
                      "give the earlier time first, as in %ssince=now-2h and %suntil=now-1h",
                      prefix, prefix);
}

static struct error *read_range(const struct request *request, struct fleet_query *query)
{
    query->is_now_pinned = request_has(request, "now");
    query->now_unix_s = query->is_now_pinned ? (uint64_t)request_integer(request, "now")
                                             : clock_now(CLOCK_REALTIME) / NS_PER_SECOND;
    query->until = (struct moment){.is_from_now = true};
    TRY(read_moment(request, "until", &query->until));
    query->since = moved(query->until, -SECONDS_PER_HOUR);
    TRY(read_moment(request, "since", &query->since));
    return check_order(query, "");
}

struct error *request_selection(const struct request *request, struct fleet_query *query)
{
    TRY(read_selector(request, "selector", &query->selector));
    return read_range(request, query);
}

struct error *request_baseline_selection(const struct request *request, struct fleet_query *query)
{
    bool has_since = request_word(request, "baseline_since") != NULL;
    bool has_until = request_word(request, "baseline_until") != NULL;

    TRY(read_selector(request,
                      request_has(request, "baseline_selector") ? "baseline_selector" : "selector",
                      &query->selector));
    TRY(read_range(request, query));

    int64_t length = length_of(query);

    TRY(read_moment(request, "baseline_since", &query->since));
    TRY(read_moment(request, "baseline_until", &query->until));
    if (has_since && !has_until)
        query->until = moved(query->since, length);
    if (has_until && !has_since)
        query->since = moved(query->until, -length);
    return check_order(query, "baseline_");
}
