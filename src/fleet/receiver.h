/* What the destinations for other people's profile servers share. */
#pragma once

#include "fleet/batch.h"
#include "fleet/endpoint.h"

struct receiver {
    const struct endpoint *endpoint;
    char *path;
    char *headers;
    uint64_t quiet_until_ns; /* as the server asked, on the monotonic clock */
};

/* Posts to `route` below the URL's path, unless that ends with it already. `headers` are whole
 * lines, and the URL's parameter "tenant" adds one. Borrows `endpoint`. */
void receiver_init(struct receiver *receiver, const struct endpoint *endpoint, const char *route,
                   const char *headers);
void receiver_deinit(struct receiver *receiver);

/* Fails without a request while a Retry-After holds. `query` is empty, or starts with '?'. */
struct error *receiver_post(struct receiver *receiver, const char *query, const struct buffer *body,
                            int *status, struct buffer *reply) MUST_CHECK;

/* A copy of the batch's counts, in order of series, for the caller to free. */
struct batch_count *counts_by_series(const struct batch *batch);
/* How many of the first `limit` counts belong to the same series as the first. */
size_t length_of_series(const struct batch_count *counts, size_t limit);

/* Those of a series and of its host, without any that is empty or names the service. */
struct series labels_of_series(const struct batch *batch, uint32_t series);
/* The label `service_name` or `service`, or else the systemd service, or else the executable. The
 * caller frees it. */
char *service_of_series(const struct batch *batch, uint32_t series);
