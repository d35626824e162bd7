#include "cli/query_options.h"

#include "cli/progress.h"

const char *const weighting_names[] = {
    [WEIGHT_AUTO] = "auto", [WEIGHT_SAMPLES] = "samples", [WEIGHT_PERIOD] = "period", NULL};

struct error *query_settings_check(const struct query_settings *settings)
{
    if (settings->query.time.from_ns >= settings->query.time.to_ns)
        return error_usage("--to must be later than --from");
    return NULL;
}

struct error *read_profile(struct analysis *analysis, const char *path,
                           const struct query_settings *settings, struct debuginfod *debuginfod)
{
    struct query query = settings->query;
    struct progress_bar bar;

    *analysis = (struct analysis){0};
    TRY(query_settings_check(settings));
    query.weighting = (enum weighting)settings->weighting;
    query.places = (struct symbol_places){settings->sysroot, settings->debug_dirs.list.items,
                                          settings->debug_dirs.list.count, debuginfod};
    query.progress = progress_bar_start(&bar);

    struct error *error = analysis_init(analysis, path, &query);

    progress_bar_end(&bar);
    return error;
}
