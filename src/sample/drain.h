/* A thread that does nothing but empty the rings into a batch, so that they never fill while the
 * rest of the program waits for a disk or a terminal. */
#pragma once

#include "sample/session.h"

struct drain;

struct error *drain_start(struct session *session, const struct backend *backend,
                          struct drain **drain) MUST_CHECK;
/* Readable when there is a batch to take. */
int drain_fd(const struct drain *drain);
/* Replaces `batch`, whose memory is used again, with all that has come. It holds every record
 * before some moment and none after. With `up_to_now`, that moment is now, unless the batch of
 * a frugal request filled up first; it then returns false. */
bool drain_take(struct drain *drain, bool up_to_now, struct record_batch *batch);
/* Keeps the thread away from the backend's state, between these two calls. */
void drain_hold(struct drain *drain);
void drain_release(struct drain *drain);
void drain_free(struct drain *drain);
