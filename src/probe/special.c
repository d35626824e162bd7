/* Probes that we fire ourselves, by asking the kernel for one run of the program. */
#include "probe/link.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <signal.h>

enum {
    CONTEXT_WORDS = 12 /* as many as a raw tracepoint can have */
};

static const struct {
    const char *name;
    int number;
} SIGNALS[] = {{"SIGUSR1", SIGUSR1}};

static struct error *run_once(struct machine *machine, const struct loaded_program *loaded,
                              uint64_t argument, uint32_t *result, const char **pin)
{
    const uint64_t context[CONTEXT_WORDS] = {argument};

    (void)machine;
    (void)pin;
    LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = context, .ctx_size_in = sizeof(context));
    if (bpf_prog_test_run_opts(program_fd(loaded, 0), &options) != 0)
        return error_context(link_error(errno, "the kernel refused"), "Cannot run %s",
                             program_point(loaded, 0)->name);
    *result = options.retval;
    return NULL;
}

static void list_nothing(struct probe_search *search)
{
    (void)search;
}

static struct error *expand_bare(struct probe_search *search)
{
    search_add(search, NULL, "%s", "");
    return NULL;
}

static struct error *expand_named(struct probe_search *search)
{
    if (!search->parts[0][0])
        return error_new("%s probes must have a name", probe_kind_name(search->provider->kind));
    search_add(search, NULL, "%s", search->parts[0])->function = search->parts[0];
    return NULL;
}

static int find_signal(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++) {
        if (strcmp(name, SIGNALS[i].name) == 0)
            return SIGNALS[i].number;
    }
    return 0;
}

int attach_point_signal(const struct attach_point *point)
{
    return find_signal(point->function);
}

static struct error *expand_self(struct probe_search *search)
{
    if (strcmp(search->parts[0], "signal") != 0)
        return error_hint(error_new("%s is not a supported trigger", search->parts[0]), "write %s",
                          search->provider->forms);
    if (!find_signal(search->parts[1]))
        return error_hint(error_new("%s is not a supported signal", search->parts[1]), "write %s",
                          search->provider->forms);
    search_add(search, NULL, "signal:%s", search->parts[1])->function = search->parts[1];
    return NULL;
}

static void list_signals(struct probe_search *search)
{
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++) {
        if (pattern_matches(search->parts[0], "signal") &&
            (search->count < 2 || pattern_matches(search->parts[1], SIGNALS[i].name)))
            search_add(search, NULL, "signal:%s", SIGNALS[i].name);
    }
}

#define RUN_BY_US .program_type = BPF_PROG_TYPE_RAW_TRACEPOINT, .run = run_once

const struct provider provider_begin = {
    .kind = PROBE_BEGIN,
    .old_name = "BEGIN",
    .forms = "begin",
    .help = "Once, before any other probe is attached",
    .expand = expand_bare,
    .list = list_nothing,
    RUN_BY_US,
};

const struct provider provider_end = {
    .kind = PROBE_END,
    .old_name = "END",
    .forms = "end",
    .help = "Once, after every other probe is detached",
    .expand = expand_bare,
    .list = list_nothing,
    RUN_BY_US,
};

const struct provider provider_self = {
    .kind = PROBE_SELF,
    .forms = "self:signal:SIGUSR1",
    .help = "When the tracer gets the signal",
    .least_parts = 2,
    .most_parts = 2,
    .expand = expand_self,
    .list = list_signals,
    RUN_BY_US,
};

const struct provider provider_test = {
    .kind = PROBE_TEST,
    .forms = "test:NAME",
    .help = "Once, with --test; it fails if it returns anything but 0",
    .least_parts = 1,
    .most_parts = 1,
    .expand = expand_named,
    RUN_BY_US,
};

const struct provider provider_bench = {
    .kind = PROBE_BENCH,
    .forms = "bench:NAME",
    .help = "Many times over, with --bench, to be timed",
    .least_parts = 1,
    .most_parts = 1,
    .expand = expand_named,
    RUN_BY_US,
};
