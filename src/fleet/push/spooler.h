/* Writes batches to the spool on a thread of its own, so that a slow disk holds up no sampling. */
#pragma once

#include "fleet/push/log.h"
#include "fleet/push/spool.h"

struct spooler;

/* It writes to the eventfd `added_fd` after each batch. */
struct error *spooler_start(struct spool *spool, int added_fd, struct push_log log,
                            struct spooler **spooler) MUST_CHECK;
void spooler_await_room(struct spooler *spooler);
/* Takes the batch, and returns at once. One that finds no room is lost, and counted. */
void spooler_add(struct spooler *spooler, struct batch *batch);
/* Waits until all are written. Returns how many samples the spool lost. Accepts NULL. */
uint64_t spooler_finish(struct spooler *spooler);
