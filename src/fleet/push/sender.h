/* Sends what is in the spool, oldest first, on a thread of its own. */
#pragma once

#include "fleet/destination.h"
#include "fleet/push/log.h"
#include "fleet/push/spool.h"

struct sender;

/* Checks the URL, and reaches nothing. The options' `cancel_fd` is not used. */
struct error *sender_open(const struct endpoint_options *options, struct push_log log,
                          struct sender **sender) MUST_CHECK;
/* Cuts short a request that is under way. Accepts NULL. */
void sender_close(struct sender *sender);

/* The URL without its credentials. */
const char *sender_destination(const struct sender *sender);
/* An eventfd, to be written when the spool has a new batch. */
int sender_added_fd(const struct sender *sender);

/* It sends at one point of each interval, chosen at random, so that hosts take turns. */
struct error *sender_start(struct sender *sender, struct spool *spool,
                           uint64_t interval_ns) MUST_CHECK;

/* Has it send the rest at once, and end at the first failure. Returns a descriptor that is readable
 * when it has ended. */
int sender_flush(struct sender *sender);
/* Cuts short a request that is under way, and waits for the thread. */
void sender_stop(struct sender *sender);

struct sender_totals {
    uint64_t batches; /* that the store took */
    uint64_t samples;
    uint64_t lost; /* in batches that were damaged or refused */
};

struct sender_totals sender_totals(const struct sender *sender);
