#include "cli/query_options.h"

#include "cli/progress.h"

const char *const weighting_names[] = {
    [WEIGHT_AUTO] = "auto", [WEIGHT_SAMPLES] = "samples", [WEIGHT_PERIOD] = "period", NULL};

struct error *read_profile(struct analysis *analysis, const char *path,
                           const struct query_settings *settings)
{
    struct query query = settings->query;
    struct progress_bar bar;

    *analysis = (struct analysis){0};
    if (query.time.from_ns >= query.time.to_ns)
        return error_usage("--to must be later than --from");
    query.weighting = (enum weighting)settings->weighting;
    query.places = (struct symbol_places){settings->sysroot, settings->debug_dirs.list.items,
                                          settings->debug_dirs.list.count};
    query.progress = progress_bar_start(&bar);

    struct error *error = analysis_init(analysis, path, &query);

    progress_bar_end(&bar);
    return error;
}
