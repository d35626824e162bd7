/* A profile in any format, read and narrowed to what the user asked about: the start of every view
 * of a file.
 */
#pragma once

#include "format/format.h"
#include "import/import.h"

/* As the user words it. The strings must outlive the analysis. */
struct query {
    const char *event;  /* NULL for the first; its modifiers and PMU may be left out */
    const char *thread; /* a name or an id; NULL for all */
    struct time_range time;
    enum weighting weighting;
    struct symbol_places places;
    struct import_progress progress;
    bool keeps_samples; /* at the price of memory for each */
};

struct analysis {
    struct profile profile;
    struct tally tally;
    bool is_complete;
    bool has_times;
    VECTOR(struct sample) samples; /* the tally's, if they were to be kept and have times */
};

/* The analysis may not move, and needs `analysis_deinit` also after a failure. */
struct error *analysis_init(struct analysis *analysis, const char *path,
                            const struct query *query) MUST_CHECK;
void analysis_deinit(struct analysis *analysis);

/* What a format needs of it, all borrowed. */
struct report analysis_report(struct analysis *analysis);

/* An event or thread that the profile lacks is an error that lists those it has. */
struct error *query_resolve(const struct query *query, const struct profile *profile,
                            struct selection *selection) MUST_CHECK;
/* Whether `full` is `name` with modifiers or a PMU, as "cycles:u" and "cpu_core/cycles/P" are. */
bool is_form_of_event(const char *full, const char *name);
