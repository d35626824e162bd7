/* What the operations about one function share. */
#pragma once

#include "api/view_request.h"
#include "service/function_table.h"

/* `function` and `object`. */
extern const struct parameter function_parameters[];

/* Finds the request's function, and opens the reply with "unit", "weight" and "function". */
struct error *begin_function_reply(struct viewing *viewing, const struct request *request,
                                   struct reply *reply, uint32_t *function) MUST_CHECK;
/* For a view that is open. It fills `table`, in which the row lies. */
struct error *find_requested_function(struct viewing *viewing, const struct request *request,
                                      struct function_table *table,
                                      const struct listed_function **row) MUST_CHECK;
