/* What the operations on a profile share: from a request's subject, filter and baseline to views.
 */
#pragma once

#include "api/selection.h"
#include "service/comparison.h"
#include "service/view.h"

/* `event`, `thread`, `from` and `to`. */
extern const struct parameter filter_parameters[];
extern const struct parameter tid_parameters[];
/* `baseline` and `baseline_selector`, and then their times. */
extern const struct parameter baseline_parameters[];
/* `format`. */
extern const struct parameter export_parameters[];
/* `session_id`. */
extern const struct parameter recording_path_parameters[];

/* With `tid_parameters`, for an operation's `parameters`. */
#define VIEW_PARAMETERS subject_parameters, selection_parameters, filter_parameters, tid_parameters

/* All zeros is ready. */
struct viewing {
    struct dataset *dataset;
    json_t *facts; /* the hub's */
    bool awaits_downloads;
    bool has_turn;
    struct view_filter filter; /* the request's, which may be changed before `viewing_open` */
    struct view view;
    struct profile *profile; /* the view's, as is the tally */
    const struct tally *tally;

    struct view baseline;
    json_t *baseline_facts;
    struct comparison comparison; /* it has no difference if either side is empty */
};

void viewing_deinit(struct viewing *viewing);
#define SCOPED_VIEWING(name) CLEANUP(viewing_deinit) struct viewing name = {0}

/* Finds the dataset, waits for a turn at it, and reads the filter. A request's selection from the
 * fleet's store takes the place of `subject`. */
struct error *viewing_prepare(struct viewing *viewing, const struct request *request,
                              struct subject subject) MUST_CHECK;
/* May be called again with another filter. */
struct error *viewing_open(struct viewing *viewing, struct reply *reply) MUST_CHECK;
/* Both of those, for the request's own subject. */
struct error *viewing_begin(struct viewing *viewing, const struct request *request,
                            struct reply *reply) MUST_CHECK;
/* For work that is too long to keep others waiting. */
void viewing_end_turn(struct viewing *viewing);

/* For a view that needs the times of samples, which a selection lacks. */
struct error *refuse_selection(const struct request *request, struct reply *reply) MUST_CHECK;

bool request_has_baseline(const struct request *request);
/* Sets the open view against the request's baseline. */
struct error *viewing_compare(struct viewing *viewing, const struct request *request,
                              bool may_be_empty) MUST_CHECK;

/* Negative numbers give 0, and huge ones the end of time. */
uint64_t seconds_to_ns(double seconds);
