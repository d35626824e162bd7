/* How a request chooses samples from the fleet's store. */
#pragma once

#include "api/operation.h"
#include "hub/fleet.h"

/* `selector`, `since`, `until` and `now`. */
extern const struct parameter selection_parameters[];

bool request_has_selection(const struct request *request);
bool request_has_baseline_selection(const struct request *request);

/* These fill a zeroed query. What the baseline leaves out is as in the request's own selection. */
struct error *request_selection(const struct request *request,
                                struct fleet_query *query) MUST_CHECK;
struct error *request_baseline_selection(const struct request *request,
                                         struct fleet_query *query) MUST_CHECK;
