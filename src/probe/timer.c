/* interval and profile: probes that a clock fires. */
#include "probe/link.h"

#include <inttypes.h>

enum {
    MICROSECOND = 1000,
    SECOND = 1000000000
};

struct timer {
    struct site site;
    uint64_t period; /* nanoseconds */
};

static const struct {
    const char *name;
    uint64_t nanoseconds; /* 0 for a rate */
} UNITS[] = {{"hz", 0}, {"ms", 1000000}, {"s", SECOND}, {"us", MICROSECOND}};

static struct error *add_timer(struct probe_search *search, const char *unit, uint64_t number)
{
    const char *provider = probe_kind_name(search->provider->kind);
    struct timer *timer = arena_alloc(search->arena, sizeof(*timer));
    size_t i = 0;

    while (i < COUNT_OF(UNITS) && strcmp(unit, UNITS[i].name) != 0)
        i++;
    if (i == COUNT_OF(UNITS))
        return error_hint(error_new("%s is not an accepted unit of time", unit),
                          "use hz, s, ms or us");
    if (!number)
        return error_new("%s frequency should be a positive integer", provider);
    if (!UNITS[i].nanoseconds)
        timer->period = SECOND / number;
    else if (number <= INT64_MAX / UNITS[i].nanoseconds)
        timer->period = number * UNITS[i].nanoseconds;
    if (!timer->period)
        return error_new("Invalid rate of %s probe: %" PRIu64 " is too large", provider, number);
    search_add(search, timer, "%s:%" PRIu64, unit, number);
    return NULL;
}

static struct error *expand_timer(struct probe_search *search)
{
    const char *provider = probe_kind_name(search->provider->kind);
    const char *text = search->parts[search->count - 1];
    uint64_t number;

    if (!pattern_parse_number(text, &number))
        return error_hint(
            error_new("Invalid rate of %s probe: '%s' is not a number", provider, text),
            "its forms are: %s", search->provider->forms);
    if (search->count == 2)
        return add_timer(search, search->parts[0], number);
    if (number < MICROSECOND)
        return error_new("Invalid rate of %s probe. Minimum is 1000 or 1us. Found: %" PRIu64
                         " nanoseconds",
                         provider, number);
    return add_timer(search, "us", number / MICROSECOND);
}

static void list_units(struct probe_search *search)
{
    uint64_t duration;

    if (pattern_parse_number(search->parts[0], &duration))
        search_add(search, NULL, "us:");
    for (size_t i = 0; i < COUNT_OF(UNITS); i++)
        search_list_event(search, UNITS[i].name);
}

static struct perf_event_attr clock_of(const struct attach_point *point)
{
    const struct timer *timer = point->detail;

    return (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_CPU_CLOCK,
                                    .sample_period = timer->period};
}

static struct error *attach_interval(struct machine *machine, const struct loaded_program *loaded,
                                     size_t index)
{
    return link_event(machine, loaded, index, clock_of(program_point(loaded, index)),
                      link_any_cpu(0));
}

static struct error *attach_profile(struct machine *machine, const struct loaded_program *loaded,
                                    size_t index)
{
    return link_event_everywhere(machine, loaded, index, clock_of(program_point(loaded, index)));
}

const struct provider provider_interval = {
    .kind = PROBE_INTERVAL,
    .short_name = "i",
    .forms = "interval:DURATION interval:UNIT:COUNT",
    .help = "At a fixed period, on one CPU. The units are s, ms, us and hz",
    .least_parts = 1,
    .most_parts = 2,
    .expand = expand_timer,
    .list = list_units,
    .program_type = BPF_PROG_TYPE_PERF_EVENT,
    .attach_point = attach_interval,
};

const struct provider provider_profile = {
    .kind = PROBE_PROFILE,
    .short_name = "p",
    .forms = "profile:DURATION profile:UNIT:COUNT",
    .help = "At a fixed period, on every CPU",
    .least_parts = 1,
    .most_parts = 2,
    .expand = expand_timer,
    .list = list_units,
    .program_type = BPF_PROG_TYPE_PERF_EVENT,
    .attach_point = attach_profile,
};
