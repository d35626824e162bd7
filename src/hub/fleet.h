/* The fleet's store, as the server uses it: its upkeep, its state, and selections from it. Any
 * thread may call these, and they wait for the store.
 *
 * An error's number is ENOMEDIUM when the server has no store, EREMOTEIO when the store failed, and
 * EUSERS when too many requests wait for it already. */
#pragma once

#include "fleet/moment.h"
#include "fleet/selector.h"
#include "hub/hub.h"

/* Samples by their labels and time, as a request words it. */
struct fleet_query {
    struct selector selector;
    struct moment since;
    struct moment until;
    uint64_t now_unix_s;
    bool is_now_pinned; /* by the client, which then wants the same samples each time */
};

void fleet_query_deinit(struct fleet_query *query);
#define SCOPED_FLEET_QUERY(name) CLEANUP(fleet_query_deinit) struct fleet_query name = {0}

/* It borrows the query's matchers. */
struct store_selection fleet_query_selection(const struct fleet_query *query);
/* In the shape of the schema Selection. */
json_t *fleet_query_value(const struct fleet_query *query);

/* In the shape of the schema StoreState. It does not wait. */
json_t *hub_get_store_state(struct hub *hub);

/* As `hub_get_dataset`. The facts have "selection" too. */
struct error *hub_get_selection(struct hub *hub, const struct fleet_query *query,
                                struct dataset **dataset, json_t **facts) MUST_CHECK;

/* For any other call of the store. `hub_end_store_call` must follow a success. It takes the call's
 * outcome, and gives it back with its number. */
struct error *hub_begin_store_call(struct hub *hub, struct store **store) MUST_CHECK;
struct error *hub_end_store_call(struct hub *hub, struct error *outcome) MUST_CHECK;

/* For the hub itself. They do nothing if it has no store. Stopping fails every call, at once. */
struct error *fleet_start(struct hub *hub, const struct hub_store_options *options) MUST_CHECK;
void fleet_stop(struct hub *hub);
void fleet_free(struct hub *hub);
